#include "ingest/jfr/format/text.h"

#include <utf8proc.h>

#include "base/text.h"
#include "ingest/jfr/format/varint.h"

enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, SURROGATES = 0x400, REPLACEMENT = 0xfffd };

bs_slice bs_jfr_skip_string(bs_jfr_chunk *chunk, bs_reader *r)
{
    uint8_t tag = bs_read_byte(r);
    const uint8_t *start = r->next;
    if (tag == BS_JFR_STRING_UTF8 || tag == BS_JFR_STRING_LATIN1)
        return bs_read_bytes(r, bs_jfr_varint(r));
    if (tag == BS_JFR_STRING_UTF16) {
        uint32_t count = bs_jfr_count(r);
        start = r->next;
        bs_jfr_skip_varints(r, count);
    } else if (tag == BS_JFR_STRING_POOLED) {
        bs_jfr_varint(r);
    } else if (tag > BS_JFR_STRING_LATIN1) {
        bs_jfr_fail(chunk, start - 1, "a string has the unknown tag %u", tag);
        bs_reader_fail(r);
    }
    return (bs_slice){start, r->failed ? 0 : (size_t)(r->next - start)};
}

/* HotSpot writes modified UTF-8, in which NUL takes two bytes and each half of a surrogate pair three. */
static int32_t next_modified_utf8(bs_reader *r)
{
    const uint8_t *at = r->next;
    size_t left = bs_reader_left(r);
    int32_t code;
    utf8proc_ssize_t size = utf8proc_iterate(at, (utf8proc_ssize_t)left, &code);
    if (size > 0) {
        r->next += size;
        return code;
    }
    if (left >= 2 && at[0] == 0xc0 && at[1] == 0x80) {
        r->next += 2;
        return 0;
    }
    if (left >= 3 && at[0] == 0xed && (at[1] & 0xe0) == 0xa0 && (at[2] & 0xc0) == 0x80) {
        r->next += 3;
        return 0xd000 | (at[1] & 0x3f) << 6 | (at[2] & 0x3f);
    }
    r->next++;
    return REPLACEMENT;
}

/* A character, or half of a surrogate pair. */
static int32_t next_unit(bs_reader *r, uint8_t tag)
{
    if (tag == BS_JFR_STRING_UTF8)
        return next_modified_utf8(r);
    return tag == BS_JFR_STRING_UTF16 ? (uint16_t)bs_jfr_varint(r) : bs_read_byte(r);
}

static int32_t next_character(bs_reader *r, uint8_t tag)
{
    int32_t first = next_unit(r, tag);
    if (first < HIGH_SURROGATE || first >= LOW_SURROGATE + SURROGATES)
        return first;
    if (first >= LOW_SURROGATE || !bs_reader_left(r))
        return REPLACEMENT;
    bs_reader ahead = *r;
    int32_t second = next_unit(&ahead, tag);
    if (second < LOW_SURROGATE || second >= LOW_SURROGATE + SURROGATES)
        return REPLACEMENT;
    *r = ahead;
    return 0x10000 + (first - HIGH_SURROGATE) * SURROGATES + (second - LOW_SURROGATE);
}

static bool is_ascii(bs_slice bytes)
{
    uint64_t all = 0;
    if (bytes.size < sizeof all) {
        for (size_t i = 0; i < bytes.size; i++)
            all |= bytes.data[i];
    } else {
        for (size_t i = 0; i < bytes.size; i += sizeof all)
            all |= bs_jfr_load(bytes.data + BS_MIN(i, bytes.size - sizeof all));
    }
    return !(all & BS_JFR_TOP_BITS);
}

bs_slice bs_jfr_read_string(bs_jfr_chunk *chunk, bs_reader *r)
{
    uint8_t tag = bs_reader_left(r) ? *r->next : BS_JFR_STRING_NULL;
    bs_slice bytes = bs_jfr_skip_string(chunk, r);
    if (r->failed || tag < BS_JFR_STRING_UTF8)
        return BS_S("");
    /* ASCII has the same bytes in all three encodings. */
    if (is_ascii(bytes) || (tag == BS_JFR_STRING_UTF8 && bs_utf8_valid(bytes)))
        return bytes;
    uint8_t *text = bs_arena_packed(&chunk->arena, bytes.size * 3, 1);
    if (!text) {
        bs_jfr_no_memory(chunk);
        return BS_S("");
    }
    size_t size = 0;
    for (bs_reader units = bs_reader_of(bytes); bs_reader_left(&units);)
        size += (size_t)utf8proc_encode_char(next_character(&units, tag), text + size);
    return (bs_slice){text, size};
}
