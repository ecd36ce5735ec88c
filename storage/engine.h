/* engine.h: what every piece of storage works with. It outlives them all. */
#pragma once

#include <pthread.h>

#include "storage/cache.h"
#include "storage/db.h"

typedef struct bs_policy bs_policy;

typedef struct {
    bs_store *store; /* holds the blocks and the documents. The backend sets it */
    bs_cache *cache;
    bs_clock *clock;
    bs_budget *memory; /* the root, or NULL */
    size_t memory_limit;
    bs_budget work;         /* pays for flushes and compactions, which wait for memory and are never refused a share */
    atomic_size_t retiring; /* replaced blocks whose files stay until the last query is done with them */

    pthread_mutex_t policy_lock;
    bs_policy *policy; /* retention; read it through policy.h */
} bs_engine;

/* Uses the options' memory, clock and retention. Free it even on failure. */
bs_code bs_engine_init(bs_engine *engine, const bs_db_options *options, bs_error *err);
void bs_engine_free(bs_engine *engine);
