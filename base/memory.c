#include "base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/pages.h"

typedef struct {
    bs_budget *budget;
    size_t size; /* as charged, this header included */
} header;

enum { WAIT_STEP_MS = 2 };

void bs_budget_init(bs_budget *budget, bs_budget *parent, size_t limit)
{
    *budget = (bs_budget){.parent = parent, .limit = limit};
}

static pthread_mutex_t reclaiming = PTHREAD_MUTEX_INITIALIZER;

void bs_budget_set_reclaimer(bs_budget *root, bs_reclaimer reclaim, void *context)
{
    pthread_mutex_lock(&reclaiming);
    root->reclaim = reclaim;
    root->reclaim_context = context;
    pthread_mutex_unlock(&reclaiming);
}

static bool reclaim_from(bs_budget *budget, size_t wanted)
{
    pthread_mutex_lock(&reclaiming);
    bool freed = budget->reclaim && budget->reclaim(budget->reclaim_context, wanted);
    pthread_mutex_unlock(&reclaiming);
    return freed;
}

/* Charges every level, or none. Returns the level that had no room. */
static bs_budget *try_charge(bs_budget *budget, size_t size)
{
    for (bs_budget *level = budget; level; level = level->parent) {
        size_t used = atomic_load(&level->used);
        do {
            if (size > level->limit || used > level->limit - size) {
                for (bs_budget *undo = budget; undo != level; undo = undo->parent)
                    atomic_fetch_sub(&undo->used, size);
                return level;
            }
        } while (!atomic_compare_exchange_weak(&level->used, &used, used + size));
    }
    return NULL;
}

bool bs_budget_charge(bs_budget *budget, size_t size)
{
    for (unsigned waited = 0;;) {
        bs_budget *full = try_charge(budget, size);
        if (!full)
            return true;
        if (size > full->limit || (full == budget && full->parent)) {
            budget->outgrown = true;
            return false;
        }
        if (reclaim_from(full, size))
            continue;
        if (waited >= budget->patience_ms)
            return false;
        nanosleep(&(struct timespec){.tv_nsec = WAIT_STEP_MS * 1000000L}, NULL);
        waited += WAIT_STEP_MS;
    }
}

void bs_budget_release(bs_budget *budget, size_t size)
{
    for (; budget; budget = budget->parent)
        atomic_fetch_sub(&budget->used, size);
}

/* What a block of count * size bytes is charged, or 0 on overflow. */
static size_t cost_of(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 4)
        return 0;
    return bs_pages_round(bytes + sizeof(header));
}

void *bs_alloc(bs_budget *budget, size_t count, size_t size)
{
    size_t cost = cost_of(count, size);
    if (cost == 0 || !bs_budget_charge(budget, cost))
        return NULL;
    header *block = bs_pages_get(cost);
    if (!block) {
        bs_budget_release(budget, cost);
        return NULL;
    }
    *block = (header){budget, cost};
    return block + 1;
}

void *bs_alloc_zero(bs_budget *budget, size_t count, size_t size)
{
    void *block = bs_alloc(budget, count, size);
    return block ? memset(block, 0, count * size) : NULL;
}

void *bs_realloc(bs_budget *budget, void *block, size_t count, size_t size)
{
    if (!block)
        return bs_alloc(budget, count, size);
    header old = ((header *)block)[-1];
    size_t cost = cost_of(count, size);
    if (cost == 0 || (cost > old.size && !bs_budget_charge(old.budget, cost - old.size)))
        return NULL;
    header *moved = bs_pages_resize((header *)block - 1, old.size, cost);
    size_t kept = moved ? cost : old.size;
    bs_budget_release(old.budget, (cost > old.size ? cost : old.size) - kept);
    if (!moved)
        return NULL;
    moved->size = cost;
    return moved + 1;
}

void bs_free(const void *block)
{
    if (!block)
        return;
    header *start = (header *)block - 1;
    header old = *start;
    bs_budget_release(old.budget, old.size);
    bs_pages_put(start, old.size);
}

bool bs_grow(bs_budget *budget, void *items, size_t *capacity, size_t needed, size_t size)
{
    size_t roomy = *capacity + *capacity / 2 + 8;
    size_t wanted = needed > roomy ? needed : roomy;
    void *block;
    memcpy((void *)&block, items, sizeof block);
    block = bs_realloc(budget, block, wanted, size);
    if (!block)
        return false;
    memcpy(items, (const void *)&block, sizeof block);
    *capacity = wanted;
    return true;
}

void bs_memory_start(bs_budget *root)
{
    /* Each further malloc arena would keep freed memory of its own, unseen by the budget. */
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, 256 << 10);
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
    bs_pages_keep(root);
}
