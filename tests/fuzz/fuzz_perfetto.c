/* Decodes Perfetto's GC statistics, in either encoding. */
#include <stdlib.h>

#include "ingest/perfetto/perfetto.h"
#include "tests/support/decoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bs_budget budget;
    bs_budget_init(&budget, NULL, 32 << 20);
    bs_arena arena = {.budget = &budget};
    bs_upload upload = {.arena = &arena, .limits = &bs_default_limits, .app = BS_S("shop"), .spy = BS_S("unknown")};
    bs_batches batches = {0};
    bs_error err;
    bs_perfetto_detect((bs_slice){data, size});
    if (bs_perfetto_decode(&upload, (bs_slice){data, size}, false, &batches, &err) == BS_OK && batches.count)
        check_batch(batches.items);
    bs_arena_free(&arena);
    if (budget.used)
        abort();
    return 0;
}
