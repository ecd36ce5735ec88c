/* Decodes a JFR recording. Whatever comes before the first chunk is the labels part. */
#include <stdlib.h>

#include "ingest/jfr/jfr.h"
#include "tests/support/decoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *first_chunk = size ? memmem(data, size, "FLR", 4) : NULL;
    size_t labels = first_chunk ? (size_t)(first_chunk - data) : 0;
    bs_budget budget;
    bs_budget_init(&budget, NULL, 32 << 20);
    bs_arena arena = {.budget = &budget};
    bs_upload upload = {.arena = &arena, .limits = &bs_default_limits, .app = BS_S("shop"), .spy = BS_S("unknown")};
    bs_batches batches = {0};
    bs_error err;
    bs_slice bytes = {data, size};
    if (bs_jfr_decode(&upload, bs_slice_sub(bytes, labels, size), bs_slice_sub(bytes, 0, labels), BS_JFR_BOTH, &batches,
                      &err) == BS_OK)
        for (size_t i = 0; i < batches.count; i++)
            check_batch(&batches.items[i]);
    bs_arena_free(&arena);
    if (budget.used)
        abort();
    return 0;
}
