/* json.h: reads the JSON that trace_processor prints: snake_case keys, and numbers that may be quoted. */
#pragma once

#include "proto/message.h"

/* Reads a TraceMetrics into the arena, skipping unknown keys. Anything else is BS_MALFORMED. */
bs_code bs_perfetto_read_json(bs_arena *arena, bs_slice text, ProtobufCMessage **out, bs_error *err);
