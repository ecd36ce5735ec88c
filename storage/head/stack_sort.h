/* stack_sort.h: puts the head's stacks into trie order. */
#pragma once

#include "storage/head/tables.h"

typedef struct {
    const bs_head_stack *const *stacks;
    uint32_t stack_count;
    const uint32_t *sorted_frames; /* by the head's frame number: its number in `symbols` */
    uint32_t frame_count;
    const bs_symbols *symbols;
} bs_unsorted_stacks;

/* Fills `order` with the stacks' numbers, by names and then by frames. False if the budget refuses. */
bool bs_stacks_sort(const bs_unsorted_stacks *input, bs_budget *budget, uint32_t *order);
