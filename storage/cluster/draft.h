/* draft.h: turns one upload into its share of a segment. */
#pragma once

#include "storage/cluster/segment.h"

/* Appends the item to the draft as an upload, with a block for each time partition that it touches. */
bs_code bs_segment_add_item(bs_segment_draft *draft, bs_engine *engine, bs_slice tenant, const bs_write_item *item,
                            bs_arena *scratch, bs_error *err);
