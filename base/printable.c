#include "base/printable.h"

#include <utf8proc.h>

static bool is_printable(utf8proc_int32_t point)
{
    bool reorders = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return utf8proc_category(point) != UTF8PROC_CATEGORY_CC && !reorders;
}

void bs_buf_printable(bs_buf *out, bs_slice text)
{
    for (size_t at = 0; at < text.size;) {
        utf8proc_int32_t point;
        utf8proc_ssize_t size = utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), &point);
        if (size > 0 && is_printable(point)) {
            bs_buf_write(out, text.data + at, (size_t)size);
            at += (size_t)size;
        } else {
            bs_buf_printf(out, "\\x%02x", text.data[at++]);
        }
    }
}
