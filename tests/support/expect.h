/* expect.h: cmocka, and assertions that show the engine's own message when they fail. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/log.h"
#include "tests/support/uploads.h"

#define expect_ok(r, call)                                                                                             \
    do {                                                                                                               \
        if ((call) != BS_OK)                                                                                           \
            fail_msg("%s: %s", #call, (r)->err.message);                                                               \
    } while (0)

/* Sends the uploads from `first` up to `end`. */
static inline void send_all(rig *r, unsigned first, unsigned end, unsigned day)
{
    for (unsigned n = first; n < end; n++)
        expect_ok(r, upload_send(r->db, n, day, &r->err));
}

/* Those from `first` up to `end` are there once each, and no other is. */
static inline void expect_uploads(rig *r, unsigned first, unsigned end)
{
    unsigned counts[MOST_UPLOADS];
    expect_ok(r, uploads_count(r->db, counts, &r->err));
    for (unsigned n = 0; n < MOST_UPLOADS; n++)
        if (counts[n] != (n >= first && n < end))
            fail_msg("upload %u is there %u times", n, counts[n]);
}

static inline int silence_the_log(void **state)
{
    (void)state;
    bs_log_set_level(BS_SILENT);
    return 0;
}
