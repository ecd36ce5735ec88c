/* selector.h: label selectors in Prometheus's grammar. Queries, deletions and retention rules share them. */
#pragma once

#include "base/error.h"
#include "model/labels.h"

typedef enum { BS_MATCH_EQUAL, BS_MATCH_NOT_EQUAL, BS_MATCH_REGEX, BS_MATCH_NOT_REGEX } bs_match_op;

typedef struct bs_regex bs_regex;

typedef struct {
    bs_slice name, value;
    bs_match_op op;
    const bs_regex *regex; /* for the two regex operators */
} bs_matcher;

/* Every matcher must hold. `{0}` matches everything. Once built, any number of threads may match with it. */
typedef struct {
    bs_matcher *items;
    size_t count, capacity;
} bs_selector;

/* Adds the matchers of `text` to *selector. Empty text adds none. Everything, compiled patterns included, lives
 * in the arena, and nothing borrows from `text`. A mistake is BS_INVALID and says where it is. */
bs_code bs_selector_parse(bs_arena *arena, bs_slice text, bs_selector *selector, bs_error *err);

/* An absent label reads as "". Each fails with BS_LIMIT if a pattern takes too many steps. */
bs_code bs_matcher_test(const bs_matcher *matcher, bs_slice value, bool *matches, bs_error *err);
bs_code bs_selector_test(const bs_selector *selector, bs_labels labels, bool *matches, bs_error *err);
