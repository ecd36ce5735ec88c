/* spans.h: ebpf_exporter's sched-trace spans to events, and their samples to a batch. */
#pragma once

#include "ingest/scheduler/event.h"
#include "ingest/upload.h"
#include "proto/otlp.pb-c.h"

/* Whether the span's name is that of a scheduler event. */
bool bs_sched_is_event(const Otlp__Span *span);
/* Fills in all but `thread.source` and `resource`. A malformed event is BS_INVALID. */
bs_code bs_sched_read_event(const Otlp__Span *span, bs_sched_event *out, bs_error *err);

/* Makes the batch of one resource, whose labels are `request`. */
bs_code bs_sched_batch(const bs_upload *upload, bs_labels request, const bs_sched_sample *samples, size_t count,
                       bs_batch *out, bs_error *err);
