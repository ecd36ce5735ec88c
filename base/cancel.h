/* cancel.h: tells long work to stop. One thread sets it, and others poll it between steps. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"

typedef struct {
    atomic_bool canceled;
    int64_t deadline; /* on bs_monotonic(), or 0 for none */
} bs_cancel;

/* Accepts NULL, which never stops. */
static inline bs_code bs_cancel_check(const bs_cancel *cancel, bs_error *err)
{
    if (cancel && atomic_load(&cancel->canceled))
        return bs_fail(err, BS_CANCELED, "the request was canceled");
    if (cancel && cancel->deadline && bs_monotonic() > cancel->deadline)
        return bs_fail(err, BS_DEADLINE, "the request passed its deadline");
    return BS_OK;
}
