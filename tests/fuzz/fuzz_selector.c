/* Parses a selector, and matches it against one series. */
#include "model/selector.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const bs_label labels[] = {
        {BS_SLICE_INIT("a"), BS_SLICE_INIT("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-é\n1")},
        {BS_SLICE_INIT("service_name"), BS_SLICE_INIT("checkout")},
    };
    bs_budget budget;
    bs_budget_init(&budget, NULL, 1 << 20);
    bs_arena arena = {.budget = &budget};
    bs_selector selector = {0};
    bs_error err;
    bool matches;
    if (bs_selector_parse(&arena, (bs_slice){data, size}, &selector, &err) == BS_OK)
        bs_selector_test(&selector, (bs_labels){labels, BS_COUNT(labels)}, &matches, &err);
    bs_arena_free(&arena);
    return 0;
}
