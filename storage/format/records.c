#include "storage/format/records.h"

enum { HAS_SPAN = 1, HAS_TRACE = 2, HAS_THREAD = 4 };

static void write_type(bs_buf *out, bs_value_type type)
{
    bs_buf_sized(out, type.type);
    bs_buf_sized(out, type.unit);
}

static bs_value_type read_type(bs_reader *r)
{
    bs_slice type = bs_read_sized(r);
    return (bs_value_type){type, bs_read_sized(r)};
}

void bs_stream_write(bs_buf *out, const bs_stream *stream)
{
    bs_buf_varint(out, stream->labels.count);
    for (size_t i = 0; i < stream->labels.count; i++) {
        bs_buf_sized(out, stream->labels.items[i].name);
        bs_buf_sized(out, stream->labels.items[i].value);
    }
    bs_buf_varint(out, stream->type_count);
    for (uint32_t i = 0; i < stream->type_count; i++)
        write_type(out, stream->types[i]);
    write_type(out, stream->period_type);
    bs_buf_varint(out, bs_zigzag(stream->period));
    bs_buf_u64le(out, stream->origin);
    bs_buf_sized(out, stream->build_id);
}

bool bs_stream_read(bs_reader *r, bs_arena *arena, bs_stream *out)
{
    uint32_t label_count = bs_read_count(r);
    bs_label *labels = bs_arena_array(arena, bs_label, label_count);
    if (!labels)
        return false;
    for (uint32_t i = 0; i < label_count; i++) {
        labels[i].name = bs_read_sized(r);
        labels[i].value = bs_read_sized(r);
    }
    uint32_t type_count = bs_read_below(r, BS_MAX_SAMPLE_TYPES + 1);
    bs_value_type *types = bs_arena_array(arena, bs_value_type, type_count);
    if (!types)
        return false;
    if (type_count == 0)
        bs_reader_fail(r);
    for (uint32_t i = 0; i < type_count; i++)
        types[i] = read_type(r);
    *out = (bs_stream){.labels = {labels, label_count}, .types = types, .type_count = type_count};
    out->period_type = read_type(r);
    out->period = bs_unzigzag(bs_read_varint(r));
    out->origin = bs_read_u64le(r);
    out->build_id = bs_read_sized(r);
    return true;
}

void bs_mapping_write(bs_buf *out, const bs_mapping *mapping)
{
    const uint64_t fields[] = {mapping->file,  mapping->build_id, mapping->flags,
                               mapping->start, mapping->limit,    mapping->offset};
    for (size_t i = 0; i < BS_COUNT(fields); i++)
        bs_buf_varint(out, fields[i]);
}

bs_mapping bs_mapping_read(bs_reader *r, uint32_t string_count)
{
    bs_mapping mapping = {.file = bs_read_below(r, string_count)};
    mapping.build_id = bs_read_below(r, string_count);
    mapping.flags = bs_read_below(r, UINT32_MAX);
    mapping.start = bs_read_varint(r);
    mapping.limit = bs_read_varint(r);
    mapping.offset = bs_read_varint(r);
    return mapping;
}

void bs_context_write(bs_buf *out, const bs_context *context)
{
    static const uint8_t zeros[sizeof context->trace];
    bool span = memcmp(context->span, zeros, sizeof context->span) != 0;
    bool trace = memcmp(context->trace, zeros, sizeof context->trace) != 0;
    bs_buf_byte(out, (uint8_t)(span * HAS_SPAN | trace * HAS_TRACE | (context->thread.size > 0) * HAS_THREAD));
    if (span)
        bs_buf_write(out, context->span, sizeof context->span);
    if (trace)
        bs_buf_write(out, context->trace, sizeof context->trace);
    if (context->thread.size)
        bs_buf_sized(out, context->thread);
}

bs_context bs_context_read(bs_reader *r)
{
    bs_context context = {0};
    uint8_t fields = bs_read_byte(r);
    if (fields & HAS_SPAN)
        bs_read_into(r, context.span, sizeof context.span);
    if (fields & HAS_TRACE)
        bs_read_into(r, context.trace, sizeof context.trace);
    if (fields & HAS_THREAD)
        context.thread = bs_read_sized(r);
    return context;
}
