/* reader.h: checked reads whose failure sticks.
 * After one short read every read yields zero. Check `failed` before trusting any value. */
#pragma once

#include <endian.h>

#include "base/slice.h"

typedef struct {
    const uint8_t *next, *end;
    bool failed;
} bs_reader;

static inline bs_reader bs_reader_of(bs_slice bytes)
{
    const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";
    return (bs_reader){start, start + bytes.size, false};
}

static inline size_t bs_reader_left(const bs_reader *r)
{
    return (size_t)(r->end - r->next);
}

static inline void bs_reader_fail(bs_reader *r)
{
    r->failed = true;
    r->next = r->end;
}

/* Everything was read, and nothing more. */
static inline bool bs_reader_done(const bs_reader *r)
{
    return !r->failed && r->next == r->end;
}

/* The result borrows the reader's bytes. */
static inline bs_slice bs_read_bytes(bs_reader *r, uint64_t size)
{
    if (size > bs_reader_left(r)) {
        bs_reader_fail(r);
        size = 0;
    }
    bs_slice bytes = {r->next, size};
    r->next += size;
    return bytes;
}

static inline uint8_t bs_read_byte(bs_reader *r)
{
    if (r->next < r->end)
        return *r->next++;
    r->failed = true;
    return 0;
}

/* Unsigned LEB128 of at most ten bytes. */
__attribute__((always_inline)) static inline uint64_t bs_read_varint(bs_reader *r)
{
    if (__builtin_expect(r->next < r->end && *r->next < 0x80, 1))
        return *r->next++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && r->next < r->end; shift += 7) {
        uint8_t byte = *r->next++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    bs_reader_fail(r);
    return 0;
}

static inline int64_t bs_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

/* A varint that must be less than `bound`, which is at most 2^32. */
static inline uint32_t bs_read_below(bs_reader *r, uint64_t bound)
{
    uint64_t value = bs_read_varint(r);
    if (value < bound)
        return (uint32_t)value;
    bs_reader_fail(r);
    return 0;
}

/* The number of items that follow, each at least one byte long: so it is safe to allocate for. */
static inline uint32_t bs_read_count(bs_reader *r)
{
    return bs_read_below(r, BS_MIN(bs_reader_left(r), (size_t)UINT32_MAX));
}

/* A varint length, then the bytes. */
static inline bs_slice bs_read_sized(bs_reader *r)
{
    return bs_read_bytes(r, bs_read_varint(r));
}

/* Copies `size` bytes, or zeros if they are not there. */
static inline void bs_read_into(bs_reader *r, void *to, size_t size)
{
    bs_slice bytes = bs_read_bytes(r, size);
    if (bytes.size == size)
        memcpy(to, bytes.data, size);
    else
        memset(to, 0, size);
}

static inline uint32_t bs_read_u32le(bs_reader *r)
{
    uint32_t value;
    bs_read_into(r, &value, sizeof value);
    return le32toh(value);
}

static inline uint64_t bs_read_u64le(bs_reader *r)
{
    uint64_t value;
    bs_read_into(r, &value, sizeof value);
    return le64toh(value);
}
