/* Classes, methods, stack traces and threads as text, frames and stacks. Each constant is converted once. */
#include "ingest/jfr/converter.h"

#include <math.h>

#include "base/text.h"
#include "ingest/jfr/names.h"

enum { UNRESOLVED = 1, FIRST_STRING = 2 };

bool bs_jfr_converter_init(bs_jfr_converter *c)
{
    bs_budget *budget = c->chunk->arena.budget;
    c->text.budget = c->symbol.budget = c->frame_numbers.budget = c->collection_ids.budget = budget;
    c->memos = bs_arena_zero(&c->chunk->arena, c->chunk->constants.count, sizeof *c->memos);
    return c->memos != NULL;
}

void bs_jfr_converter_free(bs_jfr_converter *c)
{
    bs_free(c->texts.items);
    bs_free(c->frames.items);
    bs_free(c->collections.items);
    bs_buf_free(&c->text);
    bs_buf_free(&c->symbol);
    bs_map_free(&c->frame_numbers);
    bs_map_free(&c->collection_ids);
}

bs_slice bs_jfr_kind_of(const bs_jfr_type *type)
{
    bs_slice prefix = BS_S("jdk.");
    return bs_slice_sub(type->name, bs_slice_starts_with(type->name, prefix) ? prefix.size : 0, type->name.size);
}

bool bs_jfr_is(const bs_jfr_type *type, const char *name)
{
    if (type->event_count == 0)
        return false;
    if (strchr(name, '.'))
        return bs_slice_is(type->name, name);
    bs_slice kind = bs_jfr_kind_of(type);
    return kind.size < type->name.size && bs_slice_is(kind, name);
}

const bs_jfr_type *bs_jfr_find(const bs_jfr_chunk *chunk, const char *name, const bs_jfr_type *after)
{
    for (size_t i = after ? (size_t)(after - chunk->types.items) + 1 : 0; i < chunk->types.count; i++)
        if (bs_jfr_is(&chunk->types.items[i], name))
            return &chunk->types.items[i];
    return NULL;
}

void bs_jfr_remember(bs_jfr_converter *c, bs_map *map, uint64_t key, uint32_t value)
{
    if (!bs_map_put(map, key, value))
        bs_jfr_no_memory(c->chunk);
}

bs_slice bs_jfr_keep(bs_jfr_converter *c, bs_slice text)
{
    bs_slice copy = bs_arena_copy(&c->chunk->arena, text);
    if (!copy.data)
        bs_jfr_no_memory(c->chunk);
    return copy;
}

/* A scratch buffer's text, which the caller is about to hash or copy. */
static bs_slice view(bs_jfr_converter *c, const bs_buf *buf)
{
    if (buf->failed)
        bs_jfr_no_memory(c->chunk);
    bs_jfr_spend(c->chunk, buf->size);
    return bs_buf_view(buf);
}

/* A value that is no constant gets `spare`, and so is converted each time. */
static bs_jfr_memo *memo_of(bs_jfr_converter *c, bs_jfr_value value, bs_jfr_memo *spare)
{
    *spare = (bs_jfr_memo){0};
    return value.constant == BS_NONE ? spare : &c->memos[value.constant];
}

static bs_slice memoize_text(bs_jfr_converter *c, bs_jfr_memo *memo, bs_slice text)
{
    if (bs_vec_push(c->chunk->arena.budget, &c->texts, text))
        memo->text = (uint32_t)c->texts.count;
    else
        bs_jfr_no_memory(c->chunk);
    return text;
}

static bs_slice member_text(bs_jfr_converter *c, bs_jfr_value value, const char *name)
{
    return bs_jfr_text(c->chunk, bs_jfr_member(c->chunk, value, name));
}

static void write_class(bs_jfr_converter *c, bs_jfr_value class, bs_buf *out)
{
    bs_jfr_memo spare, *memo = memo_of(c, class, &spare);
    if (memo->text) {
        bs_buf_slice(out, c->texts.items[memo->text - 1]);
        return;
    }
    size_t start = out->size;
    bs_slice name = member_text(c, class, "name");
    bs_jfr_write_name(out, name);
    bs_slice written = bs_slice_sub(bs_buf_view(out), start, out->size);
    memoize_text(c, memo, bs_slice_equal(written, name) ? name : bs_jfr_keep(c, written));
}

/* Writes nothing if the method or its class does not resolve. */
static void write_method(bs_jfr_converter *c, bs_jfr_value method, bs_buf *out)
{
    bs_jfr_value class = bs_jfr_member(c->chunk, method, "type");
    if (!class.type)
        return;
    write_class(c, class, out);
    bs_buf_byte(out, '.');
    bs_jfr_write_name(out, member_text(c, method, "name"));
}

static void write_value(bs_jfr_converter *c, bs_jfr_value value, bs_buf *out)
{
    switch (value.type->kind) {
    case BS_JFR_STRUCT:
        if (bs_slice_is(value.type->name, "java.lang.Class"))
            write_class(c, value, out);
        else if (bs_slice_is(value.type->name, "jdk.types.Method"))
            write_method(c, value, out);
        break;
    case BS_JFR_STRING:
        bs_buf_slice(out, bs_jfr_text(c->chunk, value));
        break;
    case BS_JFR_FLOAT:
    case BS_JFR_DOUBLE:
        if (isfinite(bs_jfr_real(c->chunk, value)))
            bs_buf_double(out, bs_jfr_real(c->chunk, value));
        break;
    case BS_JFR_BOOLEAN:
        bs_buf_text(out, bs_jfr_integer(c->chunk, value) ? "true" : "false");
        break;
    default:
        bs_buf_i64(out, bs_jfr_integer(c->chunk, value));
    }
}

void bs_jfr_describe(bs_jfr_converter *c, bs_jfr_value value, bs_buf *out)
{
    size_t start = out->size;
    if (value.type)
        write_value(c, value, out);
    if (out->size == start)
        bs_buf_text(out, "unknown");
}

bs_slice bs_jfr_description(bs_jfr_converter *c, const char *prefix, bs_jfr_value value)
{
    c->text.size = 0;
    bs_buf_text(&c->text, prefix);
    bs_jfr_describe(c, value, &c->text);
    return view(c, &c->text);
}

uint32_t bs_jfr_push(bs_jfr_converter *c, uint32_t stack, bs_slice name)
{
    return bs_builder_call(c->builder, stack, bs_builder_named(c->builder, name));
}

/* BS_NONE if the method does not resolve. */
static uint32_t frame_of(bs_jfr_converter *c, bs_jfr_value method, int32_t line)
{
    uint64_t key = (uint64_t)method.constant << 32 | (uint32_t)line;
    uint32_t frame = bs_map_get(&c->frame_numbers, key);
    if (frame != BS_NONE || !method.type)
        return frame;
    bs_jfr_memo spare, *memo = memo_of(c, method, &spare);
    if (!memo->symbol) {
        c->symbol.size = 0;
        write_method(c, method, &c->symbol);
        bs_slice name = view(c, &c->symbol);
        memo->symbol = name.size ? FIRST_STRING + bs_builder_string(c->builder, name) : UNRESOLVED;
    }
    if (memo->symbol == UNRESOLVED)
        return BS_NONE;
    frame = bs_builder_frame(c->builder, memo->symbol - FIRST_STRING, 0, line);
    if (method.constant != BS_NONE)
        bs_jfr_remember(c, &c->frame_numbers, key, frame);
    return frame;
}

/* Fills c->frames, leaf first. */
static void read_frames(bs_jfr_converter *c, bs_jfr_value trace)
{
    c->frames.count = 0;
    bs_jfr_array array = bs_jfr_elements(c->chunk, trace, "frames");
    if (array.left == 0)
        return;
    if (!bs_vec_reserve(c->chunk->arena.budget, &c->frames, array.left)) {
        bs_jfr_no_memory(c->chunk);
        return;
    }
    int method = bs_jfr_field_index(array.type, "method"), line = bs_jfr_field_index(array.type, "lineNumber");
    for (bs_jfr_record element; bs_jfr_next_element(c->chunk, &array, &element);) {
        int32_t number = (int32_t)bs_jfr_get_integer(c->chunk, &element, line);
        uint32_t frame = frame_of(c, bs_jfr_get(c->chunk, &element, method), BS_MAX(number, 0));
        if (frame != BS_NONE)
            c->frames.items[c->frames.count++] = frame;
    }
}

uint32_t bs_jfr_stack(bs_jfr_converter *c, bs_jfr_value trace)
{
    bs_jfr_memo spare, *memo = memo_of(c, trace, &spare);
    if (memo->stack)
        return memo->stack;
    read_frames(c, trace);
    uint32_t stack = BS_EMPTY_STACK;
    for (size_t i = c->frames.count; i-- > 0;)
        stack = bs_builder_call(c->builder, stack, c->frames.items[i]);
    memo->stack = c->frames.count ? stack : bs_jfr_push(c, BS_EMPTY_STACK, BS_S("[no stack]"));
    return memo->stack;
}

int bs_jfr_thread_field(const bs_jfr_type *type)
{
    int field = bs_jfr_field_index(type, "sampledThread");
    return field == BS_JFR_NO_FIELD ? bs_jfr_field_index(type, "eventThread") : field;
}

bs_slice bs_jfr_thread_name(bs_jfr_converter *c, bs_jfr_value thread)
{
    if (!thread.type)
        return BS_S("");
    bs_jfr_memo spare, *memo = memo_of(c, thread, &spare);
    if (memo->text)
        return c->texts.items[memo->text - 1];
    bs_slice name = member_text(c, thread, "javaName");
    return memoize_text(c, memo, name.size ? name : member_text(c, thread, "osName"));
}

uint32_t bs_jfr_thread_context(bs_jfr_converter *c, bs_jfr_value thread)
{
    bs_jfr_memo spare, *memo = memo_of(c, thread, &spare);
    if (!memo->thread)
        memo->thread = 1 + bs_builder_context(c->builder, &(bs_context){.thread = bs_jfr_thread_name(c, thread)});
    return memo->thread - 1;
}
