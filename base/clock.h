/* clock.h: the time, behind a seam that tests can set. */
#pragma once

#include <stdint.h>

#define BS_MILLISECOND INT64_C(1000000)
#define BS_SECOND (1000 * BS_MILLISECOND)
#define BS_MINUTE (60 * BS_SECOND)
#define BS_HOUR (60 * BS_MINUTE)
#define BS_DAY (24 * BS_HOUR)

typedef struct bs_clock bs_clock;
struct bs_clock {
    /* Nanoseconds since the Unix epoch. Called from any thread. */
    int64_t (*now)(bs_clock *clock);
};

bs_clock *bs_system_clock(void);

static inline int64_t bs_now(bs_clock *clock)
{
    return clock->now(clock);
}

/* Nanoseconds that never step back, for deadlines and durations. */
int64_t bs_monotonic(void);
