/* map.h: open-addressed tables that give things dense numbers. One thread at a time. Start with `{.budget = ...}`. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"

#define BS_NONE UINT32_MAX

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t value; /* BS_NONE in a free slot */
} bs_map_slot;

/* Any 64-bit key to a 32-bit value. Entries are never removed. */
typedef struct {
    bs_budget *budget;
    bs_map_slot *slots;
    size_t count, capacity;
} bs_map;

static inline size_t bs_map_home(const bs_map *map, uint64_t key)
{
    return bs_hash_fold(key ^ bs_hash_key[3], 0x9e3779b97f4a7c15) & (map->capacity - 1);
}

/* The slot that holds `key`, or the free one where it belongs. The map must have slots. */
static inline bs_map_slot *bs_map_probe(const bs_map *map, uint64_t key)
{
    size_t at = bs_map_home(map, key);
    while (map->slots[at].value != BS_NONE && map->slots[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->slots[at];
}

/* Asks for the key's slot ahead of a look-up. */
static inline void bs_map_prefetch(const bs_map *map, uint64_t key)
{
    if (map->capacity == 0)
        return;
    /* A search often runs on into the next cache line. */
    size_t home = bs_map_home(map, key);
    __builtin_prefetch(&map->slots[home], 0, 2);
    __builtin_prefetch(&map->slots[(home + 2) & (map->capacity - 1)], 0, 2);
}

/* The value, or BS_NONE. */
static inline uint32_t bs_map_get(const bs_map *map, uint64_t key)
{
    return map->capacity ? bs_map_probe(map, key)->value : BS_NONE;
}

/* Makes room for `more` new keys, so that putting them cannot fail. */
bool bs_map_reserve(bs_map *map, size_t more);
/* Sets the value, which must not be BS_NONE. False if the budget refuses. */
bool bs_map_put(bs_map *map, uint64_t key, uint32_t value);
/* Forgets every entry and keeps the slots. */
void bs_map_clear(bs_map *map);
void bs_map_free(bs_map *map);

/* Distinct byte strings, numbered from 0 in order of first sight. */
typedef struct {
    bs_budget *budget;
    bs_arena *copies; /* where new strings are copied, or NULL to borrow them */
    BS_VEC(bs_slice) strings;
    bs_map numbers;
} bs_interner;

/* The string's number, or BS_NONE if the budget refuses. */
uint32_t bs_intern(bs_interner *interner, bs_slice bytes);
/* The string's number, or BS_NONE if it has none. */
uint32_t bs_interner_find(const bs_interner *interner, bs_slice bytes);
void bs_interner_free(bs_interner *interner);
