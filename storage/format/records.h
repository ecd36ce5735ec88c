/* records.h: the small records that the log and the blocks spell alike. A bad one fails the reader. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"
#include "model/batch.h"

void bs_stream_write(bs_buf *out, const bs_stream *stream);
/* The text borrows from the reader. False if the budget refuses. */
bool bs_stream_read(bs_reader *r, bs_arena *arena, bs_stream *out);

void bs_mapping_write(bs_buf *out, const bs_mapping *mapping);
bs_mapping bs_mapping_read(bs_reader *r, uint32_t string_count);

void bs_context_write(bs_buf *out, const bs_context *context);
/* The thread's name borrows from the reader. */
bs_context bs_context_read(bs_reader *r);

/* 0 for BS_ABSENT, and one more than the zigzag code for any other value. */
static inline uint64_t bs_value_code(int64_t value)
{
    return bs_zigzag(value) + 1;
}

static inline int64_t bs_read_value(bs_reader *r)
{
    return bs_unzigzag(bs_read_varint(r) - 1);
}

static inline int64_t bs_read_time(bs_reader *r)
{
    uint64_t time = bs_read_varint(r);
    if (time <= INT64_MAX)
        return (int64_t)time;
    bs_reader_fail(r);
    return 0;
}
