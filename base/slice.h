/* slice.h: borrowed bytes with a length, used in place of C strings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *data; /* may be NULL when size is 0 */
    size_t size;
} bs_slice;

/* A string literal, as an initializer and as a value. */
/* clang-format off */
#define BS_SLICE_INIT(literal) {(const uint8_t *)("" literal), sizeof(literal) - 1}
/* clang-format on */
#define BS_S(literal) ((bs_slice)BS_SLICE_INIT(literal))
/* The arguments of "%.*s". BS_BRIEF shows at most 100 bytes, for quoting users' text in a message. */
#define BS_FMT(s) (int)(s).size, (s).data ? (const char *)(s).data : ""
#define BS_BRIEF(s) (int)((s).size < 100 ? (s).size : 100), (s).data ? (const char *)(s).data : ""

#define BS_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BS_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BS_MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1. */
#define BS_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline bs_slice bs_slice_of(const char *text)
{
    return (bs_slice){(const uint8_t *)text, strlen(text)};
}

/* The bytes from `from` up to `to`, which the caller has checked. */
static inline bs_slice bs_slice_sub(bs_slice s, size_t from, size_t to)
{
    return (bs_slice){s.data ? s.data + from : NULL, to - from};
}

static inline int bs_slice_compare(bs_slice a, bs_slice b)
{
    size_t common = BS_MIN(a.size, b.size);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : BS_ORDER(a.size, b.size);
}

static inline bool bs_slice_equal(bs_slice a, bs_slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bs_slice_is(bs_slice s, const char *text)
{
    return bs_slice_equal(s, bs_slice_of(text));
}

static inline bool bs_slice_starts_with(bs_slice s, bs_slice prefix)
{
    return s.size >= prefix.size && (prefix.size == 0 || memcmp(s.data, prefix.data, prefix.size) == 0);
}

static inline bool bs_slice_ends_with(bs_slice s, bs_slice suffix)
{
    return s.size >= suffix.size &&
           (suffix.size == 0 || memcmp(s.data + s.size - suffix.size, suffix.data, suffix.size) == 0);
}

bool bs_slice_contains(bs_slice s, bs_slice part);
/* Compares ASCII letters without regard to case. */
bool bs_slice_is_nocase(bs_slice s, const char *text);
/* Without leading and trailing ASCII white space. */
bs_slice bs_slice_trim(bs_slice s);
/* Returns the bytes before the first `separator`, or all of them, and moves *rest past it. */
bs_slice bs_slice_split(bs_slice *rest, char separator);
/* bs_slice_compare for qsort and bsearch. */
int bs_slice_order(const void *a, const void *b);
