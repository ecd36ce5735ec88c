/* detect.h: the file formats, and telling them apart by content. */
#pragma once

#include "base/slice.h"

typedef enum {
    BS_FORMAT_FOLDED,
    BS_FORMAT_LINES,
    BS_FORMAT_TREE,
    BS_FORMAT_TRIE,
    BS_FORMAT_PERF_SCRIPT, /* the last that holds only stacks and counts */
    BS_FORMAT_SPEEDSCOPE,
    BS_FORMAT_PPROF,
    BS_FORMAT_JFR,
    BS_FORMAT_PERFETTO,
    BS_FORMAT_UNKNOWN,
} bs_format;

/* `content` is uncompressed. Lines, tree and trie have no mark of their own and are never the answer. */
bs_format bs_detect_format(bs_slice content);
