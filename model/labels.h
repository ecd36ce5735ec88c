/* labels.h: a set of labels, sorted by name, with no name twice and no empty value. */
#pragma once

#include "base/arena.h"

#define BS_LABEL_NAME "__name__"
#define BS_LABEL_SERVICE "service_name"
#define BS_LABEL_PROFILE_TYPE "__profile_type__"
/* Not a label of any series: it reads the thread name of a sample. */
#define BS_LABEL_THREAD "__thread__"

typedef struct {
    bs_slice name, value;
} bs_label;

typedef struct {
    const bs_label *items;
    size_t count;
} bs_labels;

/* Sorts by name. */
void bs_labels_sort(bs_label *items, size_t count);
/* The value, which is empty if the label is absent. */
bs_slice bs_labels_get(bs_labels labels, bs_slice name);
/* Pair by pair, name and then value; a prefix sorts first. */
int bs_labels_compare(bs_labels a, bs_labels b);
/* The same in every process and version. */
uint64_t bs_labels_hash(bs_labels labels);
