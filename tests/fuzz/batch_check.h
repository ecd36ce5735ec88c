/* batch_check.h: aborts unless a batch keeps the promises of model/batch.h, on which storage relies unchecked. */
#pragma once

#include <stdlib.h>

#include "base/text.h"
#include "model/batch.h"

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

static inline void check_symbols(const bs_batch *batch)
{
    for (uint32_t i = 0; i < batch->string_count; i++)
        require(bs_utf8_valid(batch->strings[i]));
    for (uint32_t i = 0; i < batch->function_count; i++)
        require(batch->functions[i].name < batch->string_count);
    for (uint32_t i = 0; i < batch->line_count; i++)
        require(batch->lines[i].function < batch->function_count);
    for (const bs_stack *stack = batch->stacks; stack < batch->stacks + batch->stack_count; stack++) {
        require(stack->count > 0);
        for (uint32_t i = 0; i < stack->count; i++)
            require(batch->stack_locations[stack->first + i] < batch->location_count);
    }
}

static inline void check_batch(const bs_batch *batch)
{
    check_symbols(batch);
    for (const bs_row *row = batch->rows; row < batch->rows + batch->row_count; row++) {
        require(row->stream < batch->stream_count && row->time >= 0);
        for (uint32_t i = 0; i < row->sample_count; i++)
            require(row->stacks[i] < batch->stack_count &&
                    (!row->contexts || row->contexts[i] <= batch->context_count));
    }
    for (uint32_t s = 0; s < batch->stream_count; s++) {
        bs_labels labels = batch->streams[s].labels;
        for (size_t i = 0; i < labels.count; i++) {
            require(labels.items[i].value.size && bs_utf8_valid(labels.items[i].value));
            require(i == 0 || bs_slice_compare(labels.items[i - 1].name, labels.items[i].name) < 0);
        }
    }
}
