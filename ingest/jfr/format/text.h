/* text.h: JFR's strings, which come in five encodings. */
#pragma once

#include "ingest/jfr/format/types.h"

typedef enum {
    BS_JFR_STRING_NULL,
    BS_JFR_STRING_EMPTY,
    BS_JFR_STRING_POOLED, /* a key into the pool of java.lang.String */
    BS_JFR_STRING_UTF8,
    BS_JFR_STRING_UTF16,
    BS_JFR_STRING_LATIN1,
} bs_jfr_string_tag;

/* Steps over a string, and returns the bytes after its tag and length. An unknown tag fails the chunk. */
bs_slice bs_jfr_skip_string(bs_jfr_chunk *chunk, bs_reader *r);
/* Reads a string as valid UTF-8, in the file's bytes or the chunk's arena. Null and a key read as empty. */
bs_slice bs_jfr_read_string(bs_jfr_chunk *chunk, bs_reader *r);
