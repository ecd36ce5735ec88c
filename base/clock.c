#include "base/clock.h"

#include <time.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * BS_SECOND + now.tv_nsec;
}

static int64_t system_now(bs_clock *clock)
{
    (void)clock;
    return read_clock(CLOCK_REALTIME);
}

bs_clock *bs_system_clock(void)
{
    static bs_clock clock = {system_now};
    return &clock;
}

int64_t bs_monotonic(void)
{
    return read_clock(CLOCK_MONOTONIC);
}
