/* attributes.h: OTLP's attributes as labels. `dictionary` may be NULL; results borrow from it and the message. */
#pragma once

#include "base/error.h"
#include "model/labels.h"
#include "proto/otlp.pb-c.h"

static inline bs_slice bs_otlp_bytes(ProtobufCBinaryData bytes)
{
    return bytes.len ? (bs_slice){bytes.data, bytes.len} : BS_S("");
}

/* BS_INVALID unless `index` is inside a table of `count` entries. */
bs_code bs_otlp_check_index(const char *table, int32_t index, size_t count, bs_error *err);
/* String 0 is empty even if the table has no entry for it. */
bs_code bs_otlp_string(const Otlp__Dictionary *dictionary, int32_t index, bs_slice *out, bs_error *err);
/* A string, a number, a boolean, or an array of just one of those. Any other value, or NULL, is empty. */
bs_code bs_otlp_text(bs_arena *arena, const Otlp__Dictionary *dictionary, const Otlp__AnyValue *value, bs_slice *out,
                     bs_error *err);

/* The attributes of a resource and a scope, either of which may be NULL, with service_name and __otel__.
 * Sorted; the first of a repeated key wins. */
bs_code bs_otlp_labels(bs_arena *arena, const Otlp__Dictionary *dictionary, const Otlp__Resource *resource,
                       const Otlp__Scope *scope, bs_labels *out, bs_error *err);
