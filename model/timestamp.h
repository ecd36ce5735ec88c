/* timestamp.h: times as people and SDKs write them, for `from` and `until`.
 *
 *     1700000000  1700000000.25      seconds; 13 digits are milliseconds, 16 microseconds and 19 nanoseconds
 *     20231114                       a day, in UTC
 *     2023-11-14T22:13:20.5+01:00    RFC 3339; without a zone it is UTC, and the time of day is optional
 *     now  now-1h30m  -15m           units ms, s, m, h, d, w, M (30 days) and y (365 days), or their names
 */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* Gives Unix nanoseconds; a time before 1970 is 0. Any other text, or a time past 2262, is BS_INVALID. */
bs_code bs_timestamp_parse(bs_slice text, int64_t now, int64_t *out, bs_error *err);
/* Whether the text names a time that depends on `now`. */
bool bs_timestamp_is_relative(bs_slice text);
