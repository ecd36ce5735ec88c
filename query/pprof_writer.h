/* pprof_writer.h: builds a pprof Profile with one sample type, giving equal entries one ID.
 * Like a bs_buf, it remembers a refusal of the budget, and every ID after that is meaningless. */
#pragma once

#include "base/buffer.h"
#include "query/selection.h"

typedef struct {
    bs_arena text;
    bs_interner strings;
    /* Each entry is the encoded message without its ID, or for a sample its packed location IDs. */
    bs_interner mappings, functions, locations, samples;
    BS_VEC(int64_t) values; /* of the samples */
    bs_buf entry;
    bool failed;
} bs_pprof_writer;

/* The writer must not move afterwards. */
void bs_pprof_writer_init(bs_pprof_writer *writer, bs_budget *budget);
void bs_pprof_writer_free(bs_pprof_writer *writer);

/* Each returns an ID. The strings of a mapping or a frame are those of `symbols`. */
uint32_t bs_pprof_add_mapping(bs_pprof_writer *writer, const bs_symbols *symbols, const bs_mapping *mapping,
                              bs_slice build_id);
/* `frames` runs from the outermost. `mapping` is an ID or 0. `clear_line` zeroes the innermost line's number. */
uint32_t bs_pprof_add_location(bs_pprof_writer *writer, const bs_symbols *symbols, const uint32_t *frames,
                               uint32_t count, uint32_t mapping, bool clear_line);
/* Adds to the sample with these location IDs, which run from the root. */
bs_code bs_pprof_add_sample(bs_pprof_writer *writer, const uint32_t *locations, size_t count, int64_t value,
                            bs_error *err);

/* Appends the message, which describes the selection's metric and range. */
bs_code bs_pprof_finish(bs_pprof_writer *writer, const bs_selection *selection, int64_t period, bs_buf *out,
                        bs_error *err);
