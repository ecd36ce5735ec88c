#include "model/android_gc.h"

const bs_value_type bs_android_gc_types[BS_GC_FIGURE_COUNT] = {
    [BS_GC_HEAP_SIZE] = {BS_SLICE_INIT("heap_size"), BS_SLICE_INIT("byte_milliseconds")},
    [BS_GC_HEAP_ALLOCATED] = {BS_SLICE_INIT("heap_allocated"), BS_SLICE_INIT("bytes")},
    [BS_GC_HEAP_LIVE] = {BS_SLICE_INIT("heap_live"), BS_SLICE_INIT("byte_milliseconds")},
    [BS_GC_HEAP_TOTAL] = {BS_SLICE_INIT("heap_total"), BS_SLICE_INIT("byte_milliseconds")},
    [BS_GC_RUNNING] = {BS_SLICE_INIT("gc_running"), BS_SLICE_INIT("nanoseconds")},
    [BS_GC_DURING_STARTUP] = {BS_SLICE_INIT("gc_during_startup"), BS_SLICE_INIT("nanoseconds")},
    [BS_GC_WINDOW] = {BS_SLICE_INIT("window"), BS_SLICE_INIT("nanoseconds")},
    [BS_GC_STARTUP] = {BS_SLICE_INIT("startup"), BS_SLICE_INIT("nanoseconds")},
    [BS_GC_START] = {BS_SLICE_INIT("trace_start"), BS_SLICE_INIT("nanoseconds")},
    [BS_GC_TRACES] = {BS_SLICE_INIT("traces"), BS_SLICE_INIT("count")},
};

const bs_value_type bs_android_gc_period = {BS_SLICE_INIT("trace"), BS_SLICE_INIT("count")};

const bs_gc_field bs_gc_fields[BS_GC_FIGURE_COUNT] = {
    [BS_GC_HEAP_SIZE] = {"heap_size_mbs", 1e9},
    [BS_GC_HEAP_ALLOCATED] = {"heap_allocated_mb", 1e6},
    [BS_GC_HEAP_LIVE] = {"heap_live_mbs", 1e9},
    [BS_GC_HEAP_TOTAL] = {"heap_total_mbs", 1e9},
    [BS_GC_RUNNING] = {"gc_running_dur", 0},
    [BS_GC_DURING_STARTUP] = {"gc_during_android_startup_dur", 0},
    [BS_GC_WINDOW] = {"dur", 0},
    [BS_GC_STARTUP] = {"total_android_startup_dur", 0},
    [BS_GC_START] = {"ts", 0},
};

const bs_process_field bs_process_fields[BS_PROCESS_FIELD_COUNT] = {
    [BS_PROCESS_UID] = {"uid", BS_PROCESS_INTEGER, false},
    {"android_user_id", BS_PROCESS_INTEGER, false},
    {"android_user_type", BS_PROCESS_TEXT, false},
    {"is_kernel_task", BS_PROCESS_BOOLEAN, false},
    {"package_name", BS_PROCESS_TEXT, true},
    {"apk_version_code", BS_PROCESS_INTEGER, true},
    {"debuggable", BS_PROCESS_BOOLEAN, true},
    [BS_PROCESS_PID] = {"pid", BS_PROCESS_INTEGER, false},
};
