/* regex_syntax.h: rewrites RE2's syntax as PCRE2's. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Appends a pattern with the same meaning, as one group. `pattern` is valid UTF-8. Anything that only PCRE2 has
 * (backreferences, lookaround, possessive repeats, verbs) is BS_INVALID. The caller checks out->failed. */
bs_code bs_regex_translate(bs_slice pattern, bs_buf *out, bs_error *err);
