#include "ingest/scheduler/spans.h"

#include <stdio.h>

#include "base/text.h"
#include "ingest/builder.h"
#include "ingest/otlp/attributes.h"

static const char *const state_names[BS_SCHED_STATES] = {
    "interruptible_sleep", "uninterruptible_sleep", "probably_running", "preempted", "unknown", "woken", "migrated",
    "after_wakeup",        "after_preemption",
};

/* The event's kind, or -1. */
static int kind_of(const Otlp__Span *span)
{
    static const char *const names[] = {"sched_switch", "sched_wakeup", "sched_migrate"};
    for (int kind = 0; kind < (int)BS_COUNT(names); kind++)
        if (strcmp(span->name, names[kind]) == 0)
            return kind;
    return -1;
}

bool bs_sched_is_event(const Otlp__Span *span)
{
    return kind_of(span) >= 0;
}

static const Otlp__AnyValue *attribute(const Otlp__Span *span, const char *key)
{
    static const Otlp__AnyValue none = OTLP__ANY_VALUE__INIT;
    for (size_t i = 0; i < span->n_attributes; i++)
        if (span->attributes[i]->value && strcmp(span->attributes[i]->key, key) == 0)
            return span->attributes[i]->value;
    return &none;
}

static bs_slice text_of(const Otlp__AnyValue *value)
{
    if (value->value_case == OTLP__ANY_VALUE__VALUE_BOOL_VALUE)
        return value->bool_value ? BS_S("true") : BS_S("false");
    return value->value_case == OTLP__ANY_VALUE__VALUE_STRING_VALUE ? bs_otlp_bytes(value->string_value) : BS_S("");
}

/* -1 unless it is a decimal uint32. */
static int64_t number_of(const Otlp__AnyValue *value)
{
    uint64_t number;
    if (value->value_case == OTLP__ANY_VALUE__VALUE_INT_VALUE)
        number = (uint64_t)value->int_value;
    else if (!bs_parse_u64(text_of(value), &number))
        return -1;
    return number <= UINT32_MAX ? (int64_t)number : -1;
}

static uint8_t switch_class(const Otlp__Span *span)
{
    if (bs_slice_is(text_of(attribute(span, "preempt")), "true"))
        return BS_SCHED_PREEMPTED;
    bs_slice state = text_of(attribute(span, "state"));
    for (uint8_t known = 0; known <= BS_SCHED_PROBABLY_RUNNING; known++)
        if (bs_slice_is(state, state_names[known]))
            return known;
    return BS_SCHED_UNKNOWN;
}

bs_code bs_sched_read_event(const Otlp__Span *span, bs_sched_event *out, bs_error *err)
{
    static const bs_sched_ids none;
    int64_t tgid = number_of(attribute(span, "tgid")), pid = number_of(attribute(span, "pid"));
    if (tgid < 0 || pid < 0)
        return bs_fail(err, BS_INVALID, "a %s span's %s is not a decimal uint32", span->name,
                       tgid < 0 ? "tgid" : "pid");
    if (span->start_time_unix_nano == 0 || span->start_time_unix_nano > INT64_MAX)
        return bs_fail(err, BS_INVALID, "a %s span has no valid start time", span->name);
    if (span->trace_id.len != sizeof none.trace || memcmp(span->trace_id.data, none.trace, sizeof none.trace) == 0)
        return bs_fail(err, BS_INVALID, "a %s span's trace ID is not 16 bytes, or is all zero", span->name);
    if (span->parent_span_id.len != 0 && span->parent_span_id.len != sizeof none.span)
        return bs_fail(err, BS_INVALID, "a %s span's parent ID is neither empty nor 8 bytes", span->name);
    *out = (bs_sched_event){
        .thread = {.tgid = (uint32_t)tgid, .pid = (uint32_t)pid},
        .time = (int64_t)span->start_time_unix_nano,
        .kind = (uint8_t)kind_of(span),
    };
    memcpy(out->ids.trace, span->trace_id.data, sizeof none.trace);
    if (span->parent_span_id.len)
        memcpy(out->ids.span, span->parent_span_id.data, sizeof none.span);
    if (out->kind == BS_SCHED_MIGRATE) {
        out->state = BS_SCHED_MIGRATED;
        out->from_cpu = number_of(attribute(span, "cpu.orig"));
        out->to_cpu = number_of(attribute(span, "cpu.dest"));
    } else {
        out->state = out->kind == BS_SCHED_SWITCH ? switch_class(span) : BS_SCHED_WOKEN;
    }
    return BS_OK;
}

typedef struct {
    bs_builder *builder;
    bs_labels request;
    uint32_t streams[BS_SCHED_METRICS][BS_SCHED_STATES]; /* 1 + each, or 0 until it is needed */
    bs_sched_thread thread;
    uint32_t stacks[BS_SCHED_STATES]; /* of that thread, or BS_EMPTY_STACK until needed */
} batcher;

static uint32_t stream_of(batcher *b, const bs_sched_sample *sample)
{
    static const bs_value_type types[BS_SCHED_METRICS] = {
        {BS_SLICE_INIT("switches"), BS_SLICE_INIT("count")},    {BS_SLICE_INIT("wakeups"), BS_SLICE_INIT("count")},
        {BS_SLICE_INIT("migrations"), BS_SLICE_INIT("count")},  {BS_SLICE_INIT("sleep"), BS_SLICE_INIT("nanoseconds")},
        {BS_SLICE_INIT("awake"), BS_SLICE_INIT("nanoseconds")},
    };
    uint32_t *known = &b->streams[sample->metric][sample->state];
    if (!*known) {
        bs_label state = {BS_S("sched_state"), bs_slice_of(state_names[sample->state])};
        bs_stream_spec spec = {
            .request = b->request,
            .own = {&state, 1},
            .name = BS_S("scheduler"),
            .types = &types[sample->metric],
            .type_count = 1,
            .period_type = {BS_S("event"), BS_S("count")},
            .period = 1,
            .keep_negatives = true,
            .untied = true,
        };
        *known = 1 + bs_builder_stream(b->builder, &spec);
    }
    return *known - 1;
}

static uint32_t call(bs_builder *builder, uint32_t caller, const char *name)
{
    return bs_builder_call(builder, caller, bs_builder_named(builder, bs_slice_of(name)));
}

static const char *cpu_name(char text[static 24], int64_t cpu)
{
    snprintf(text, 24, "%jd", (intmax_t)cpu);
    return cpu < 0 ? "?" : text;
}

static uint32_t stack_of(batcher *b, const bs_sched_sample *sample)
{
    const bs_sched_event *event = sample->cause;
    if (event->thread.tgid != b->thread.tgid || event->thread.pid != b->thread.pid)
        memset(b->stacks, 0, sizeof b->stacks);
    b->thread = event->thread;
    uint32_t *stack = &b->stacks[sample->state];
    char name[64], from[24], to[24];
    if (*stack == BS_EMPTY_STACK) {
        *stack = call(b->builder, BS_EMPTY_STACK, state_names[sample->state]);
        snprintf(name, sizeof name, "process %u", event->thread.tgid);
        *stack = call(b->builder, *stack, name);
        snprintf(name, sizeof name, "thread %u", event->thread.pid);
        *stack = call(b->builder, *stack, name);
    }
    if (sample->metric != BS_SCHED_MIGRATIONS)
        return *stack;
    snprintf(name, sizeof name, "cpu %s to %s", cpu_name(from, event->from_cpu), cpu_name(to, event->to_cpu));
    return call(b->builder, *stack, name);
}

bs_code bs_sched_batch(const bs_upload *upload, bs_labels request, const bs_sched_sample *samples, size_t count,
                       bs_batch *out, bs_error *err)
{
    batcher b = {.builder = bs_builder_new(upload), .request = request};
    if (!b.builder)
        return bs_no_memory(err);
    for (const bs_sched_sample *sample = samples; sample < samples + count; sample++) {
        bs_context context = {0};
        memcpy(context.span, sample->ids.span, sizeof context.span);
        memcpy(context.trace, sample->ids.trace, sizeof context.trace);
        uint32_t row = bs_builder_row(b.builder, stream_of(&b, sample), sample->time);
        bs_builder_add(b.builder, row, stack_of(&b, sample), bs_builder_context(b.builder, &context), &sample->value);
    }
    bs_code code = bs_builder_finish(b.builder, out, err);
    bs_builder_free(b.builder);
    return code;
}
