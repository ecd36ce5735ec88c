#include "base/map.h"

bool bs_map_reserve(bs_map *map, size_t more)
{
    size_t needed = map->count + more;
    if (needed <= map->capacity - map->capacity / 4)
        return true;
    bs_map grown = {.budget = map->budget, .capacity = 16};
    while (needed > grown.capacity - grown.capacity / 4)
        grown.capacity *= 2;
    grown.slots = bs_alloc(map->budget, grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    bs_map_clear(&grown);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value != BS_NONE)
            *bs_map_probe(&grown, map->slots[i].key) = map->slots[i];
    grown.count = map->count;
    bs_free(map->slots);
    *map = grown;
    return true;
}

bool bs_map_put(bs_map *map, uint64_t key, uint32_t value)
{
    if (!bs_map_reserve(map, 1))
        return false;
    bs_map_slot *slot = bs_map_probe(map, key);
    map->count += slot->value == BS_NONE;
    *slot = (bs_map_slot){key, value};
    return true;
}

void bs_map_clear(bs_map *map)
{
    if (map->capacity)
        memset(map->slots, 0xff, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void bs_map_free(bs_map *map)
{
    bs_free(map->slots);
    *map = (bs_map){.budget = map->budget};
}

/* A string whose hash is taken by another tries the following keys. Leaves *key at the last one tried. */
static uint32_t find(const bs_interner *interner, bs_slice bytes, uint64_t *key)
{
    for (*key = bs_hash_bytes(bytes);; ++*key) {
        uint32_t number = bs_map_get(&interner->numbers, *key);
        if (number == BS_NONE || bs_slice_equal(interner->strings.items[number], bytes))
            return number;
    }
}

uint32_t bs_interner_find(const bs_interner *interner, bs_slice bytes)
{
    uint64_t key;
    return find(interner, bytes, &key);
}

uint32_t bs_intern(bs_interner *interner, bs_slice bytes)
{
    uint64_t key;
    uint32_t number = find(interner, bytes, &key);
    if (number != BS_NONE || interner->strings.count >= BS_NONE)
        return number;
    if (interner->copies && !(bytes = bs_arena_copy(interner->copies, bytes)).data)
        return BS_NONE;
    number = (uint32_t)interner->strings.count;
    interner->numbers.budget = interner->budget;
    if (!bs_vec_reserve(interner->budget, &interner->strings, 1) || !bs_map_put(&interner->numbers, key, number))
        return BS_NONE;
    interner->strings.items[interner->strings.count++] = bytes;
    return number;
}

void bs_interner_free(bs_interner *interner)
{
    bs_free(interner->strings.items);
    bs_map_free(&interner->numbers);
    *interner = (bs_interner){.budget = interner->budget, .copies = interner->copies};
}
