/* lines.h: the lines of a text file, however its editor saved it. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

typedef struct {
    bs_slice rest;
    char separator;
    size_t number; /* of the line last returned, from 1 */
} bs_lines;

bs_slice bs_without_byte_order_mark(bs_slice text);
bool bs_is_utf16(bs_slice text);
/* Refuses UTF-16 by name. */
bs_code bs_lines_open(bs_slice text, bs_lines *out, bs_error *err);
/* The next line that is not blank, without trailing white space. False at the end. */
bool bs_lines_next(bs_lines *lines, bs_slice *line);

static inline bool bs_is_blank(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}
