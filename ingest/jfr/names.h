/* names.h: makes the names of generated classes and unpacked libraries the same in every run, so that they merge. */
#pragma once

#include "base/buffer.h"

/* Appends a class or method name, with `_` in place of any part that is a serial number or an address. */
void bs_jfr_write_name(bs_buf *out, bs_slice name);
