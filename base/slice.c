#include "base/slice.h"

#include <strings.h>

bool bs_slice_contains(bs_slice s, bs_slice part)
{
    return part.size == 0 || (s.size >= part.size && memmem(s.data, s.size, part.data, part.size));
}

bool bs_slice_is_nocase(bs_slice s, const char *text)
{
    return s.size == strlen(text) && (s.size == 0 || strncasecmp((const char *)s.data, text, s.size) == 0);
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

bs_slice bs_slice_trim(bs_slice s)
{
    size_t from = 0, to = s.size;
    while (from < to && is_space(s.data[from]))
        from++;
    while (from < to && is_space(s.data[to - 1]))
        to--;
    return bs_slice_sub(s, from, to);
}

bs_slice bs_slice_split(bs_slice *rest, char separator)
{
    const uint8_t *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    size_t length = found ? (size_t)(found - rest->data) : rest->size;
    bs_slice first = bs_slice_sub(*rest, 0, length);
    *rest = bs_slice_sub(*rest, length + (found != NULL), rest->size);
    return first;
}

int bs_slice_order(const void *a, const void *b)
{
    return bs_slice_compare(*(const bs_slice *)a, *(const bs_slice *)b);
}
