/* run.h: the segments of one writer that are not yet in blocks, and which of their uploads count. */
#pragma once

#include "storage/cluster/ledger.h"
#include "storage/cluster/segment.h"

typedef struct {
    bs_segment *segment;
    bool *in_blocks; /* for each upload, whether a key file shows that it is a retry */
} bs_pending;

/* A writer's segments from the ledger's `next` on, with no gap. */
typedef struct {
    bs_ledger_writer writer;
    BS_VEC(bs_pending) segments;
    bool sealed; /* a seal follows them, so there will be no more */
} bs_run;

/* The number of the writer's next segment, or of its seal. */
static inline uint64_t bs_run_end(const bs_run *run)
{
    return run->writer.next + run->segments.count;
}

/* NULL if the run has no segment of that number. */
static inline const bs_pending *bs_run_find(const bs_run *run, uint64_t number)
{
    return number >= run->writer.next && number < bs_run_end(run) ? &run->segments.items[number - run->writer.next]
                                                                  : NULL;
}

/* The uploads that repeat neither one in blocks nor one before them. The lists borrow from the runs. */
typedef struct {
    BS_VEC(bs_block *) blocks;
    BS_VEC(bs_arrival) arrivals; /* of those that have a key */
    size_t retries;              /* how many were left out */
} bs_fresh_uploads;

/* The lists live in the arena. False if the budget refuses. */
bool bs_runs_fresh_uploads(const bs_run *runs, size_t count, bs_arena *arena, bs_fresh_uploads *out);
