/* printable.h: users' text for a terminal. */
#pragma once

#include "base/buffer.h"

/* Appends the text with control characters and invalid UTF-8 as \xNN, so that it cannot steer a terminal. */
void bs_buf_printable(bs_buf *out, bs_slice text);
