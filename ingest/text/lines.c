#include "ingest/text/lines.h"

bs_slice bs_without_byte_order_mark(bs_slice text)
{
    return bs_slice_starts_with(text, BS_S("\xef\xbb\xbf")) ? bs_slice_sub(text, 3, text.size) : text;
}

bool bs_is_utf16(bs_slice text)
{
    return bs_slice_starts_with(text, BS_S("\xff\xfe")) || bs_slice_starts_with(text, BS_S("\xfe\xff"));
}

bs_code bs_lines_open(bs_slice text, bs_lines *out, bs_error *err)
{
    if (bs_is_utf16(text))
        return bs_fail(err, BS_MALFORMED, "the text is UTF-16: save it as UTF-8");
    *out = (bs_lines){bs_without_byte_order_mark(text), bs_slice_contains(text, BS_S("\n")) ? '\n' : '\r', 0};
    return BS_OK;
}

bool bs_lines_next(bs_lines *lines, bs_slice *line)
{
    bs_slice rest = lines->rest;
    size_t at = 0, start = 0, blank_lines = 0;
    for (; at < rest.size && bs_is_blank(rest.data[at]); at++) {
        bool ends_line = rest.data[at] == (uint8_t)lines->separator;
        blank_lines += ends_line;
        start = ends_line ? at + 1 : start;
    }
    if (at == rest.size)
        return false;
    lines->number += blank_lines + 1;
    lines->rest = bs_slice_sub(rest, start, rest.size);
    *line = bs_slice_split(&lines->rest, lines->separator);
    while (bs_is_blank(line->data[line->size - 1]))
        line->size--;
    return true;
}
