/* error.h: a code for programs and a cause for people. */
#pragma once

typedef enum {
    BS_OK,
    BS_INVALID,     /* the request breaks a rule */
    BS_MALFORMED,   /* an uploaded file cannot be decoded */
    BS_LIMIT,       /* past a stated limit: the same request can never pass */
    BS_NO_MEMORY,   /* the memory budget refused an allocation */
    BS_BUSY,        /* overloaded or rate-limited: try again later */
    BS_IO,          /* a disk or the bucket failed: try again later */
    BS_CORRUPT,     /* stored data is damaged */
    BS_UNSUPPORTED, /* not offered, or written by a newer version */
    BS_NOT_FOUND,
    BS_EXISTS,
    BS_UNAUTHENTICATED,
    BS_DENIED,
    BS_CANCELED,
    BS_DEADLINE,
    BS_INTERNAL,
} bs_code;

typedef struct {
    bs_code code;
    char message[512];
} bs_error;

/* Sets the message. It may quote users' bytes: escape it wherever it is shown. */
__attribute__((format(printf, 2, 3))) void bs_error_format(bs_error *err, const char *fmt, ...);
/* Puts "<text>: " before the message. */
__attribute__((format(printf, 2, 3))) void bs_error_prefix(bs_error *err, const char *fmt, ...);

/* Fills *err and yields `code`. Name the thing, the value found and the rule it broke.
 * These are macros so that static analysis sees which code comes back. */
#define bs_fail(err, failure, ...) (bs_error_format(err, __VA_ARGS__), (err)->code = (failure))
/* Prefixes the message and yields its code: "block 01J9: stack 7: parent 9 is not ...". */
#define bs_wrap(err, ...) (bs_error_prefix(err, __VA_ARGS__), (err)->code == BS_OK ? BS_INTERNAL : (err)->code)
#define bs_no_memory(err) bs_fail(err, BS_NO_MEMORY, "not enough memory is free within --memory-limit")
