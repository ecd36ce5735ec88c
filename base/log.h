/* log.h: one logfmt line on standard error for each event. Safe on any thread.
 *
 *     bs_log(BS_INFO, "flushed the head", bs_log_int("blocks", 2), bs_log_text("tenant", tenant));
 *
 * Values are quoted and escaped, so users' text cannot forge a line. */
#pragma once

#include "base/slice.h"

typedef enum { BS_DEBUG, BS_INFO, BS_WARN, BS_ERROR, BS_SILENT } bs_log_level;

typedef struct {
    const char *name;
    bool is_number;
    int64_t number;
    bs_slice text;
} bs_log_field;

#define bs_log_int(field, value) ((bs_log_field){.name = (field), .is_number = true, .number = (int64_t)(value)})
#define bs_log_text(field, slice) ((bs_log_field){.name = (field), .text = (slice)})
#define bs_log_str(field, string) bs_log_text(field, bs_slice_of(string))
#define bs_log_cause(err) bs_log_str("error", (err)->message)

#define bs_log(...) BS_LOG_FIELDS(__VA_ARGS__, (bs_log_field){0})
#define BS_LOG_FIELDS(level, message, ...) bs_log_write(level, message, (const bs_log_field[]){__VA_ARGS__})

/* `fields` ends with one that has no name. */
void bs_log_write(bs_log_level level, const char *message, const bs_log_field *fields);
/* Lines below `level` are dropped. The default is BS_INFO. */
void bs_log_set_level(bs_log_level level);
