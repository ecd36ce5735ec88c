/* decode.h: a file of any format to batches. */
#pragma once

#include "ingest/detect.h"
#include "ingest/jfr/jfr.h"

/* Nothing in it is compressed. */
typedef struct {
    bs_format format;
    bs_slice content;
    bs_slice companion; /* pprof's sample_type_config or JFR's labels, or empty */
    bs_jfr_half half;
    bool json; /* the content type says so */
} bs_file;

/* Appends to *out. Only a pprof profile's batch borrows from the file. Sets *timed to whether the samples' time was
 * the client's choice, through `from` or in the file, and not the time of receipt. */
bs_code bs_file_decode(const bs_upload *upload, const bs_file *file, bs_batches *out, bool *timed, bs_error *err);

/* Decodes a file that came with no description, gzipped or not, as the service "adhoc". Folded counts stay counts.
 * The batches live in the arena and may borrow from `bytes`. */
bs_code bs_lone_file_decode(bs_arena *arena, const bs_ingest_limits *limits, bs_slice bytes, int64_t now,
                            bs_batches *out, bs_error *err);
