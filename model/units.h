/* units.h: a metric's values as people read them. */
#pragma once

#include "base/buffer.h"

/* Appends a rounded value such as "1.25 s" or "512 MiB". `unit` is the third part of a metric ID. A unit that is
 * not known gives the bare number, so the text never holds a user's bytes. */
void bs_buf_quantity(bs_buf *out, double value, bs_slice unit);
