#include "tests/support/write.h"

#include <semaphore.h>

typedef struct {
    sem_t settled;
    bs_error *err;
    bs_code code;
} waiter;

static void wake(void *context, const bs_error *err)
{
    waiter *w = context;
    if (err)
        w->code = (*w->err = *err).code;
    sem_post(&w->settled);
}

bs_code write_and_wait(bs_db *db, bs_slice tenant, bs_write_item item, bs_arena *scratch, bs_error *err)
{
    waiter w = {.err = err};
    sem_init(&w.settled, 0, 0);
    bs_code code = bs_db_write(db, tenant, &item, 1, scratch, wake, &w, err);
    while (code == BS_OK && sem_wait(&w.settled) != 0)
        continue; /* a signal came */
    sem_destroy(&w.settled);
    return code == BS_OK ? w.code : code;
}
