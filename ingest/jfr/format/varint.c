#include "ingest/jfr/format/varint.h"

enum { WORD = 8, BLOCK_WORDS = 8, BLOCK = BLOCK_WORDS * WORD };

uint64_t bs_jfr_varint_bytewise(bs_reader *r)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        uint8_t byte = bs_read_byte(r);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return value | (uint64_t)bs_read_byte(r) << 56;
}

/* Steps over the varints that end in the next block, and returns their number. Gives 0 if one might have nine
 * bytes, whose last can be anything: any eight bytes that end none cover an aligned four. */
static uint64_t skip_block(const uint8_t **next)
{
    uint32_t quads[BLOCK / 4], sums = 0, endless = 0;
    memcpy(quads, *next, BLOCK);
    for (size_t i = 0; i < BS_COUNT(quads); i++) {
        uint32_t ends = ~quads[i] >> 7 & 0x01010101;
        sums += ends;
        endless |= -(uint32_t)(ends == 0);
    }
    if (endless)
        return 0;
    *next += BLOCK - (unsigned)__builtin_clzll(bs_jfr_ends(bs_jfr_load(*next + BLOCK - WORD))) / 8;
    return sums * 0x01010101 >> 24;
}

/* Most of a recording is stack frames, which are varints and nothing else, so this takes many at a time. */
void bs_jfr_skip_varints(bs_reader *r, uint64_t count)
{
    const uint8_t *next = r->next;
    for (uint64_t found; count >= BLOCK && r->end - next >= BLOCK && (found = skip_block(&next));)
        count -= found;
    while (count && r->end - next > WORD) {
        uint64_t ends = bs_jfr_ends(bs_jfr_load(next)), found = bs_jfr_count_ends(ends);
        if (found == 0) {
            next += WORD + 1;
            count--;
        } else if (found <= count) {
            next += WORD - (unsigned)__builtin_clzll(ends) / 8;
            count -= found;
        } else {
            while (--count)
                ends &= ends - 1;
            next += (unsigned)__builtin_ctzll(ends) / 8 + 1;
        }
    }
    r->next = next;
    for (; count && !r->failed; count--)
        bs_jfr_varint(r);
}
