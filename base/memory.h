/* memory.h: the memory budget, and allocations charged to it. Every call is safe on any thread.
 *
 * Budgets form a tree. A charge must fit a budget and each of its ancestors; the root is --memory-limit.
 * When the root is full it first asks its reclaimer (the caches) for room, then waits for as long as the
 * charged budget's patience allows, and only then refuses. A NULL budget is unlimited. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Frees about `wanted` bytes, and returns whether it freed any. It must not allocate. */
typedef bool (*bs_reclaimer)(void *context, size_t wanted);

typedef struct bs_budget bs_budget;
struct bs_budget {
    bs_budget *parent;
    size_t limit;
    unsigned patience_ms; /* how long a charge may wait for others to release memory; 0 on an event loop */
    atomic_size_t used;
    atomic_bool outgrown; /* a charge passed this budget's own limit, so waiting or retrying cannot help */
    bs_reclaimer reclaim;
    void *reclaim_context;
};

void bs_budget_init(bs_budget *budget, bs_budget *parent, size_t limit);
/* Once this returns, the old reclaimer is not running and will not be called. */
void bs_budget_set_reclaimer(bs_budget *root, bs_reclaimer reclaim, void *context);
/* For memory that a library allocates. Prefer bs_alloc, which does both. */
bool bs_budget_charge(bs_budget *budget, size_t size);
void bs_budget_release(bs_budget *budget, size_t size);

/* Each returns NULL if the budget or the system refuses; bs_realloc then leaves the old block as it was.
 * Blocks are 16-byte aligned and remember their budget, which must outlive them. */
__attribute__((malloc)) void *bs_alloc(bs_budget *budget, size_t count, size_t size);
__attribute__((malloc)) void *bs_alloc_zero(bs_budget *budget, size_t count, size_t size);
void *bs_realloc(bs_budget *budget, void *block, size_t count, size_t size);
/* Accepts NULL. */
void bs_free(const void *block);

/* Tunes the allocator so that resident memory follows the root budget, which must last for the whole process. */
void bs_memory_start(bs_budget *root);

/* A growing array: `BS_VEC(uint32_t) ids = {0};`. Release it with bs_free(ids.items). */
#define BS_VEC(type)                                                                                                   \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }
/* Makes room for `more` further items. False if the budget refuses. */
#define bs_vec_reserve(budget, vec, more)                                                                              \
    ((vec)->capacity - (vec)->count >= (more) ||                                                                       \
     bs_grow(budget, &(vec)->items, &(vec)->capacity, (vec)->count + (more), sizeof *(vec)->items))
#define bs_vec_push(budget, vec, ...)                                                                                  \
    (bs_vec_reserve(budget, vec, 1) && ((vec)->items[(vec)->count++] = (__VA_ARGS__), true))
/* `items` is the address of the array's pointer. */
bool bs_grow(bs_budget *budget, void *items, size_t *capacity, size_t needed, size_t size);
