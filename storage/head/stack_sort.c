/* stack_sort.c: a multikey quicksort whose key packs the next few names of a stack into one word.
 * Stacks share long prefixes, and this way each is fetched from memory once for every four or five names. */
#include "storage/head/stack_sort.h"

#include <stdlib.h>

typedef struct {
    uint64_t key; /* each name's rank from 1, or 0 past the stack's end */
    uint32_t stack;
} item;

typedef struct {
    uint32_t first, count;
    uint32_t depth; /* the items agree in the names before this */
    bool keyed;     /* their keys hold the names from `depth` on */
} run;

typedef struct {
    const bs_unsorted_stacks *input;
    item *items;
    const uint32_t *ranks; /* by the head's frame number */
    unsigned bits, names;  /* in a key: for each name, and how many */
    BS_VEC(run) runs;
    bs_budget *budget;
    uint64_t random;
} sorter;

enum { SMALL_RUN = 12, LOOK_AHEAD = 8 };

static void load_keys(const sorter *s, item *items, uint32_t count, uint32_t depth)
{
    const bs_head_stack *const *stacks = s->input->stacks;
    for (uint32_t i = 0; i < count; i++) {
        if (i + 2 * LOOK_AHEAD < count) {
            __builtin_prefetch((const void *)&stacks[items[i + 2 * LOOK_AHEAD].stack]);
            __builtin_prefetch(stacks[items[i + LOOK_AHEAD].stack]);
        }
        const bs_head_stack *stack = stacks[items[i].stack];
        uint32_t end = BS_MIN(bs_head_stack_depth(stack), depth + s->names);
        uint64_t key = 0;
        for (uint32_t at = depth; at < end; at++)
            key = key << s->bits | s->ranks[bs_head_stack_frame(stack, at)];
        items[i].key = end > depth ? key << (depth + s->names - end) * s->bits : 0;
    }
}

/* For stacks whose names are all equal. */
static int by_frames(const void *first, const void *second, void *context)
{
    const bs_unsorted_stacks *input = context;
    const bs_head_stack *a = input->stacks[((const item *)first)->stack];
    const bs_head_stack *b = input->stacks[((const item *)second)->stack];
    enum { STRIDE = 4 };
    uint32_t at = 0, depth = bs_head_stack_depth(a);
    bool narrow = !((a->shape | b->shape) & 1);
    while (narrow && at + STRIDE <= depth && memcmp(a->frames + at, b->frames + at, STRIDE * sizeof *a->frames) == 0)
        at += STRIDE;
    for (; at < depth; at++) {
        uint32_t left = bs_head_stack_frame(a, at), right = bs_head_stack_frame(b, at);
        if (left != right && input->sorted_frames[left] != input->sorted_frames[right])
            return BS_ORDER(input->sorted_frames[left], input->sorted_frames[right]);
    }
    return 0;
}

static bool push(sorter *s, run next)
{
    return next.count < 2 || bs_vec_push(s->budget, &s->runs, next);
}

/* Goes on with items whose keys are equal. */
static bool descend(sorter *s, uint32_t first, uint32_t count, uint32_t depth)
{
    bool ended = (s->items[first].key & ((UINT64_C(1) << s->bits) - 1)) == 0;
    if (ended && count > 1)
        qsort_r(s->items + first, count, sizeof(item), by_frames, (void *)s->input);
    return ended || push(s, (run){first, count, depth + s->names, false});
}

static bool sort_small(sorter *s, run r)
{
    item *items = s->items + r.first;
    for (uint32_t i = 1; i < r.count; i++) {
        item moved = items[i];
        uint32_t at = i;
        for (; at > 0 && items[at - 1].key > moved.key; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
    for (uint32_t first = 0, end; first < r.count; first = end) {
        for (end = first + 1; end < r.count && items[end].key == items[first].key;)
            end++;
        if (!descend(s, r.first + first, end - first, r.depth))
            return false;
    }
    return true;
}

/* Moves the items whose key is below `bound` to the front, without a branch, and returns how many they are. */
static uint32_t partition(item *items, uint32_t count, uint64_t bound)
{
    uint32_t below = 0;
    for (uint32_t i = 0; i < count; i++) {
        item moved = items[i];
        items[i] = items[below];
        items[below] = moved;
        below += moved.key < bound;
    }
    return below;
}

static bool sort_run(sorter *s, run r)
{
    item *items = s->items + r.first;
    if (!r.keyed)
        load_keys(s, items, r.count, r.depth);
    if (r.count <= SMALL_RUN)
        return sort_small(s, r);
    s->random = s->random * 6364136223846793005 + 1;
    uint64_t pivot = items[(s->random >> 32) * r.count >> 32].key;
    uint32_t less = partition(items, r.count, pivot);
    uint32_t equal = partition(items + less, r.count - less, pivot + 1); /* a key has at most 63 bits */
    return push(s, (run){r.first + less + equal, r.count - less - equal, r.depth, true}) &&
           push(s, (run){r.first, less, r.depth, true}) && descend(s, r.first + less, equal, r.depth);
}

/* Ranks count only the strings that name a function, so that they take few bits. Returns the largest. */
static uint32_t rank_names(const bs_unsorted_stacks *input, uint32_t *by_sorted_frame, uint32_t *ranks)
{
    const bs_frame *frames = input->symbols->frames;
    uint32_t rank = 0;
    for (uint32_t i = 0; i < input->symbols->frame_count; i++)
        by_sorted_frame[i] = rank += i == 0 || frames[i].name != frames[i - 1].name;
    for (uint32_t i = 0; i < input->frame_count; i++)
        ranks[i] = by_sorted_frame[input->sorted_frames[i]];
    return rank;
}

bool bs_stacks_sort(const bs_unsorted_stacks *input, bs_budget *budget, uint32_t *order)
{
    uint32_t *ranks = bs_alloc(budget, (size_t)input->frame_count + input->symbols->frame_count, sizeof *ranks);
    sorter s = {input, bs_alloc(budget, input->stack_count, sizeof(item)), ranks, .budget = budget,
                .random = bs_hash_key[0]};
    bool sorted = ranks && s.items;
    if (sorted) {
        s.bits = 32 - (unsigned)__builtin_clz(rank_names(input, ranks + input->frame_count, ranks) | 1);
        s.names = 63 / s.bits;
        for (uint32_t i = 0; i < input->stack_count; i++)
            s.items[i].stack = i;
        sorted = push(&s, (run){.count = input->stack_count});
    }
    while (sorted && s.runs.count)
        sorted = sort_run(&s, s.runs.items[--s.runs.count]);
    for (uint32_t i = 0; sorted && i < input->stack_count; i++)
        order[i] = s.items[i].stack;
    bs_free(s.runs.items);
    bs_free(s.items);
    bs_free(ranks);
    return sorted;
}
