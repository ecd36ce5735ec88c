#include "model/units.h"

#include <math.h>

/* Largest first. The last step has size 1. */
typedef struct {
    double size;
    const char *suffix;
} step;

static const step times[] = {{3600e9, " h"}, {60e9, " min"}, {1e9, " s"}, {1e6, " ms"}, {1e3, " µs"}, {1, " ns"}};
static const step binary_bytes[] = {{0x1p40, " TiB"}, {0x1p30, " GiB"}, {0x1p20, " MiB"}, {0x1p10, " KiB"}, {1, " B"}};
static const step decimal_bytes[] = {{1e12, " TB"}, {1e9, " GB"}, {1e6, " MB"}, {1e3, " kB"}, {1, " B"}};
static const step percents[] = {{1, "%"}};
static const step counts[] = {{1e12, " T"}, {1e9, " G"}, {1e6, " M"}, {1, ""}};

static const struct {
    const char *name;
    double factor;
    const step *steps;
} units[] = {
    {"nanoseconds", 1, times},  {"microseconds", 1e3, times},   {"milliseconds", 1e6, times}, {"seconds", 1e9, times},
    {"bytes", 1, binary_bytes}, {"decbytes", 1, decimal_bytes}, {"ppm", 1e-4, percents},
};

void bs_buf_quantity(bs_buf *out, double value, bs_slice unit)
{
    const step *at = counts;
    for (size_t i = 0; i < BS_COUNT(units) && value != 0; i++) {
        if (bs_slice_is(unit, units[i].name)) {
            value *= units[i].factor;
            at = units[i].steps;
        }
    }
    while (at->size > 1 && fabs(value) < at->size)
        at++;
    value /= at->size;
    bs_buf_printf(out, fabs(value) < 100 ? "%.3g%s" : "%.0f%s", value, at->suffix);
}
