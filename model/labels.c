#include "model/labels.h"

#include <stdlib.h>

#include "base/hash.h"

void bs_labels_sort(bs_label *items, size_t count)
{
    if (count > 1)
        qsort(items, count, sizeof *items, bs_slice_order); /* a label starts with its name */
}

bs_slice bs_labels_get(bs_labels labels, bs_slice name)
{
    for (size_t i = 0; i < labels.count; i++)
        if (bs_slice_equal(labels.items[i].name, name))
            return labels.items[i].value;
    return BS_S("");
}

int bs_labels_compare(bs_labels a, bs_labels b)
{
    for (size_t i = 0; i < a.count && i < b.count; i++) {
        int order = bs_slice_compare(a.items[i].name, b.items[i].name);
        if (order == 0)
            order = bs_slice_compare(a.items[i].value, b.items[i].value);
        if (order != 0)
            return order;
    }
    return BS_ORDER(a.count, b.count);
}

uint64_t bs_labels_hash(bs_labels labels)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < labels.count; i++)
        hash = bs_checksum(labels.items[i].value, bs_checksum(labels.items[i].name, hash));
    return hash;
}
