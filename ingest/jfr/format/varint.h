/* varint.h: JFR's integers. Eight bytes give 7 bits each, low bits first, and a ninth gives all its 8. */
#pragma once

#include "base/reader.h"

#define BS_JFR_TOP_BITS UINT64_C(0x8080808080808080)

static inline uint64_t bs_jfr_load(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static inline uint64_t bs_jfr_varint(bs_reader *r)
{
    if (r->next < r->end && *r->next < 0x80)
        return *r->next++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = bs_read_byte(r);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return value | (uint64_t)bs_read_byte(r) << 56;
}

/* The number of items that follow, which cannot be more than the bytes left. */
static inline uint32_t bs_jfr_count(bs_reader *r)
{
    uint64_t count = bs_jfr_varint(r);
    if (count <= bs_reader_left(r))
        return (uint32_t)count;
    bs_reader_fail(r);
    return 0;
}

/* Steps over varints a word at a time: most of a recording is stack frames, which are nothing else. */
static inline void bs_jfr_skip_varints(bs_reader *r, uint64_t count)
{
    const uint8_t *next = r->next;
    while (count && r->end - next > 8) {
        uint64_t ends = ~bs_jfr_load(next) & BS_JFR_TOP_BITS;
        uint64_t found = (ends >> 7) * (BS_JFR_TOP_BITS >> 7) >> 56;
        if (found == 0) {
            next += 9;
            count--;
        } else if (found <= count) {
            next += 8 - __builtin_clzll(ends) / 8;
            count -= found;
        } else {
            while (--count)
                ends &= ends - 1;
            next += __builtin_ctzll(ends) / 8 + 1;
        }
    }
    r->next = next;
    for (; count && !r->failed; count--)
        bs_jfr_varint(r);
}
