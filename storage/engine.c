#include "storage/engine.h"

#include "storage/policy.h"

enum { WORK_PATIENCE_MS = 30000 };

bs_code bs_engine_init(bs_engine *engine, const bs_db_options *options, bs_error *err)
{
    *engine = (bs_engine){
        .clock = options->clock ? options->clock : bs_system_clock(),
        .memory = options->memory,
        .memory_limit = options->memory ? options->memory->limit : SIZE_MAX,
    };
    pthread_mutex_init(&engine->policy_lock, NULL);
    bs_budget_init(&engine->work, engine->memory, SIZE_MAX);
    engine->work.patience_ms = WORK_PATIENCE_MS;
    engine->cache = bs_cache_create(engine->memory, engine->memory_limit / 2);
    return engine->cache ? bs_policy_set(engine, &options->retention, err) : bs_no_memory(err);
}

void bs_engine_free(bs_engine *engine)
{
    bs_policy_unref(engine->policy);
    bs_cache_destroy(engine->cache);
    pthread_mutex_destroy(&engine->policy_lock);
}
