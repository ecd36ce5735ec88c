/* builder.h: makes a batch from a format whose tables cannot be borrowed. One thread at a time.
 *
 *     uint32_t stream = bs_builder_stream(b, &(bs_stream_spec){...});
 *     uint32_t stack = bs_builder_call(b, BS_EMPTY_STACK, bs_builder_named(b, BS_S("main")));
 *     bs_builder_add(b, bs_builder_row(b, stream, time), stack, 0, &value);
 *     return bs_builder_finish(b, &batch, err);
 *
 * Equal things get equal numbers, and all text is copied. The first failure sticks: later calls do nothing and
 * give 0, and bs_builder_finish reports it. A long loop should poll bs_builder_failed. */
#pragma once

#include "ingest/upload.h"

typedef struct bs_builder bs_builder;

/* Uses the upload's arena, limits and tie. NULL if the budget refuses. */
bs_builder *bs_builder_new(const bs_upload *upload);
/* Frees the builder's working tables. A finished batch stays valid. Accepts NULL. */
void bs_builder_free(bs_builder *builder);
bool bs_builder_failed(const bs_builder *builder);
/* Call once. With no samples the batch has no rows. */
bs_code bs_builder_finish(bs_builder *builder, bs_batch *out, bs_error *err);

/* Invalid UTF-8 becomes U+FFFD. The empty string is 0. */
uint32_t bs_builder_string(bs_builder *builder, bs_slice text);
/* `name` and `file` are strings. */
uint32_t bs_builder_frame(bs_builder *builder, uint32_t name, uint32_t file, int32_t line);
/* A frame that has only a name. */
uint32_t bs_builder_named(bs_builder *builder, bs_slice name);

/* A sample with this stack is kept under the frame [no stack]. */
#define BS_EMPTY_STACK 0u
/* The stack `caller` with `frame` as its new leaf, in constant time. Checks the limit on depth. */
uint32_t bs_builder_call(bs_builder *builder, uint32_t caller, uint32_t frame);
/* The stack less its leaf. */
uint32_t bs_builder_caller(const bs_builder *builder, uint32_t stack);

/* A sample's span, trace and thread. An empty context is 0. */
uint32_t bs_builder_context(bs_builder *builder, const bs_context *context);

typedef struct {
    /* The request's labels, from bs_upload_labels, with any that the whole upload adds (in any order). */
    bs_labels request;
    /* Labels of this series alone, in any order. They win over the request's. */
    bs_labels own;
    /* Sample labels, in any order. They lose to all others, and the series cap may fold their values.
     * span_id, profile_id and trace_id are left out: see bs_context_take_label. */
    bs_labels sample;
    bs_slice name; /* __name__ */
    const bs_value_type *types;
    uint32_t type_count;
    bs_value_type period_type;
    int64_t period;
    /* Else such a value is left out, and a negative one is counted in /metrics. */
    bool keep_zeros, keep_negatives;
} bs_stream_spec;

/* Sorts and checks the labels, so it costs about a microsecond: keep the number rather than ask for each sample. */
uint32_t bs_builder_stream(bs_builder *builder, const bs_stream_spec *spec);
/* The stream's one row at this time. A negative time is 0. A row that gets no sample is left out. */
uint32_t bs_builder_row(bs_builder *builder, uint32_t stream, int64_t time);
/* Adds one value (or BS_ABSENT) for each of the stream's types to the row's sample with this stack and context.
 * Returns whether that sample is new, so that the decoder can check BS_MAX_SAMPLES.
 * A sum or a row's total that overflows is a failure. */
bool bs_builder_add(bs_builder *builder, uint32_t row, uint32_t stack, uint32_t context, const int64_t *values);

/* Whether a sample label is one of those that stay on the sample. If so, a well-formed ID is put in *context. */
bool bs_context_take_label(bs_context *context, bs_label label);
