/* chunk.h: splits a JFR file into chunks, and indexes one. value.h reads what is in it. */
#pragma once

#include "ingest/jfr/format/types.h"

/* Start with `{.bytes = ...}`. */
typedef struct {
    bs_slice bytes;
    size_t position;
    unsigned chunk_count;
    bool unfinished; /* the last chunk read was still being written */
    bool dropped;    /* the file ended in a chunk that was never flushed */
} bs_jfr_file;

/* Reads the next chunk's header and metadata, and finds its constants and events. False at the end of the file,
 * and also on failure, which sets chunk->failed. Close the chunk in either case. It borrows the file's bytes. */
bool bs_jfr_next_chunk(bs_jfr_file *file, bs_budget *budget, bs_jfr_chunk *chunk);
void bs_jfr_close_chunk(bs_jfr_chunk *chunk);

/* Rounds down, and saturates. */
int64_t bs_jfr_ticks_to_ns(const bs_jfr_chunk *chunk, int64_t ticks);
/* The Unix nanoseconds of a tick count, which may lie outside the chunk. */
int64_t bs_jfr_time(const bs_jfr_chunk *chunk, int64_t ticks);
