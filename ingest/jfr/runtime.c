/* Applies the rules of runtime_table.c to a chunk. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "ingest/jfr/converter.h"
#include "ingest/jfr/runtime_table.h"

enum { NS_PER_MS = 1000000, NUMBER_SIZE = 24 };

/* Where a rule's field is in one type's events. */
typedef struct {
    int index;
    bs_slice inner; /* a field of that field, or empty */
} place;

/* A rule, bound to one type. */
typedef struct {
    bs_jfr_converter *c;
    const bs_jfr_rule *rule;
    const bs_jfr_type *type;
    bs_jfr_record event;

    bs_value_type types[BS_JFR_MAX_COLUMNS];
    uint32_t column_count;
    place operands[BS_JFR_MAX_COLUMNS][BS_JFR_MAX_OPERANDS], parts[BS_JFR_MAX_PARTS], where[2], except, label;
    int start, duration, thread, gc_id;

    uint32_t row, row_stream; /* the last row that events shared, or BS_NONE */
    int64_t row_time;
    bs_map streams;        /* by what tells their labels apart */
    bs_map addresses;      /* to their frames */
    const bs_map *omitted; /* the strings of the values to leave out */
    bs_map first_ids;      /* gcId to an index in `firsts` */
    BS_VEC(int64_t) firsts;
} binding;

static place locate(const bs_jfr_type *type, const char *path)
{
    if (!path)
        return (place){.index = BS_JFR_NO_FIELD};
    bs_slice rest = bs_slice_of(path), outer = bs_slice_split(&rest, '.');
    return (place){bs_jfr_field_named(type, outer), rest};
}

static void bind(binding *b)
{
    const bs_jfr_rule *rule = b->rule;
    for (const bs_jfr_column *column = rule->columns; b->column_count < BS_JFR_MAX_COLUMNS && column->type.type.size;
         column++) {
        for (size_t i = 0; i < BS_JFR_MAX_OPERANDS; i++)
            b->operands[b->column_count][i] = locate(b->type, column->fields[i]);
        b->types[b->column_count++] = column->type;
    }
    for (size_t i = 0; i < BS_JFR_MAX_PARTS; i++)
        b->parts[i] = locate(b->type, rule->stack[i].field);
    for (size_t i = 0; i < BS_COUNT(b->where); i++)
        b->where[i] = locate(b->type, rule->where[i].field);
    b->except = locate(b->type, rule->except.field);
    b->label = locate(b->type, rule->label.text);
    b->start = bs_jfr_field_index(b->type, "startTime");
    b->duration = bs_jfr_field_index(b->type, "duration");
    b->gc_id = bs_jfr_field_index(b->type, "gcId");
    b->thread = rule->stack[0].kind == BS_JFR_TRACE ? bs_jfr_thread_field(b->type) : BS_JFR_NO_FIELD;
    b->streams.budget = b->addresses.budget = b->first_ids.budget = b->c->chunk->arena.budget;
}

static bs_jfr_value get(binding *b, place at)
{
    bs_jfr_value value = bs_jfr_get(b->c->chunk, &b->event, at.index);
    return at.inner.size ? bs_jfr_member(b->c->chunk, value, at.inner) : value;
}

static int64_t integer(binding *b, place at)
{
    bs_jfr_chunk *chunk = b->c->chunk;
    return at.inner.size ? bs_jfr_integer(chunk, get(b, at)) : bs_jfr_get_integer(chunk, &b->event, at.index);
}

static bs_slice describe(binding *b, place at)
{
    return bs_jfr_description(b->c, "", get(b, at));
}

static bool is_selected(binding *b)
{
    for (size_t i = 0; i < BS_COUNT(b->where); i++)
        if (b->rule->where[i].field && !bs_slice_is(describe(b, b->where[i]), b->rule->where[i].is))
            return false;
    return b->omitted->count == 0 ||
           bs_map_get(b->omitted, bs_builder_string(b->c->builder, describe(b, b->except))) == BS_NONE;
}

static int64_t operand(binding *b, place at)
{
    if (at.index == BS_JFR_NO_FIELD)
        return 0;
    if (b->type->fields[at.index].integer)
        return integer(b, at);
    bs_jfr_value value = get(b, at);
    if (!value.type || (value.type->kind != BS_JFR_FLOAT && value.type->kind != BS_JFR_DOUBLE))
        return bs_jfr_integer(b->c->chunk, value);
    double ppm = floor(bs_jfr_real(b->c->chunk, value) * 1e6 + 0.5);
    return ppm > 0 ? (int64_t)fmin(ppm, INT32_MAX) : 0;
}

static int64_t value_of(binding *b, uint32_t column)
{
    int formula = (int)b->rule->columns[column].formula;
    if (formula == BS_JFR_ZERO || formula == BS_JFR_ONE)
        return formula == BS_JFR_ONE;
    __extension__ __int128 value = formula == BS_JFR_DURATION ? bs_jfr_span(b->c->chunk, &b->event, b->duration)
                                                              : operand(b, b->operands[column][0]);
    for (size_t i = 1; i < BS_JFR_MAX_OPERANDS && b->rule->columns[column].fields[i]; i++) {
        int64_t other = operand(b, b->operands[column][i]);
        value = formula == BS_JFR_DIFFERENCE ? value - other : value + other;
    }
    return value < 0 ? 0 : value > INT64_MAX ? INT64_MAX : (int64_t)value;
}

static uint32_t address_frame(binding *b, uint64_t address)
{
    uint32_t frame = bs_map_get(&b->addresses, address);
    if (frame == BS_NONE) {
        char text[NUMBER_SIZE];
        snprintf(text, sizeof text, "0x%" PRIx64, address);
        frame = bs_builder_named(b->c->builder, bs_slice_of(text));
        bs_jfr_remember(b->c, &b->addresses, address, frame);
    }
    return frame;
}

static uint32_t extend(binding *b, uint32_t stack, const bs_jfr_part *part, place at)
{
    bs_jfr_converter *c = b->c;
    char text[64];
    switch (part->kind) {
    case BS_JFR_TRACE:
        return bs_jfr_stack(c, get(b, at));
    case BS_JFR_COLLECTION:
        return bs_jfr_collection_of(c, integer(b, at))->stack;
    case BS_JFR_LITERAL:
        return bs_jfr_push(c, stack, bs_slice_of(part->text));
    case BS_JFR_FIELD:
        return bs_builder_call(c->builder, stack, bs_jfr_frame(c, part->text, get(b, at)));
    case BS_JFR_KIND:
        return bs_jfr_push(c, stack, bs_jfr_kind_of(b->type));
    case BS_JFR_ADDRESS:
        return bs_builder_call(c->builder, stack, address_frame(b, (uint64_t)integer(b, at)));
    case BS_JFR_WHETHER:
        snprintf(text, sizeof text, "%s%s", integer(b, at) ? "" : "no ", part->field);
        return bs_jfr_push(c, stack, bs_slice_of(text));
    default:
        return stack;
    }
}

uint32_t bs_jfr_runtime_stream(bs_jfr_converter *c, const char *name, const bs_value_type *types, uint32_t type_count,
                               bs_labels labels, bool keep_zeros)
{
    bs_stream_spec spec = {
        .request = c->labels,
        .own = labels,
        .name = bs_slice_of(name),
        .types = types,
        .type_count = type_count,
        .keep_zeros = keep_zeros,
        .untied = true,
    };
    return bs_builder_stream(c->builder, &spec);
}

static bs_slice decimal(char text[NUMBER_SIZE], int64_t number)
{
    snprintf(text, NUMBER_SIZE, "%" PRId64, number);
    return bs_slice_of(text);
}

static uint32_t new_stream(binding *b)
{
    const bs_jfr_rule *rule = b->rule;
    const bs_jfr_inherited *jvm = b->c->inherited;
    char pid[NUMBER_SIZE], start[NUMBER_SIZE];
    bs_label own[2];
    bs_labels labels = {own, 0};
    switch (rule->label.kind) {
    case BS_JFR_LABEL_LITERAL:
        own[labels.count++] = (bs_label){bs_slice_of(rule->label.name), bs_slice_of(rule->label.text)};
        break;
    case BS_JFR_LABEL_FIELD:
        own[labels.count++] = (bs_label){bs_slice_of(rule->label.name), describe(b, b->label)};
        break;
    case BS_JFR_LABEL_KIND:
        own[labels.count++] = (bs_label){BS_S("event_kind"), bs_jfr_kind_of(b->type)};
        break;
    case BS_JFR_LABEL_COLLECTION:
        labels = (bs_labels){bs_jfr_collection_of(b->c, integer(b, b->label))->labels, 2};
        break;
    case BS_JFR_LABEL_JVM:
        if (jvm->has_pid)
            own[labels.count++] = (bs_label){BS_S("jvm_pid"), decimal(pid, jvm->pid)};
        if (jvm->has_start)
            own[labels.count++] = (bs_label){BS_S("jvm_start"), decimal(start, jvm->start_ms)};
        break;
    case BS_JFR_NO_LABEL:
        break;
    }
    return bs_jfr_runtime_stream(b->c, rule->name, b->types, b->column_count, labels, rule->keep_zeros);
}

static uint32_t stream_of(binding *b)
{
    uint32_t key = 0;
    if (b->rule->label.kind == BS_JFR_LABEL_FIELD)
        key = bs_builder_string(b->c->builder, describe(b, b->label));
    else if (b->rule->label.kind == BS_JFR_LABEL_COLLECTION)
        key = bs_jfr_collection_of(b->c, integer(b, b->label))->stack;
    uint32_t stream = bs_map_get(&b->streams, key);
    if (stream == BS_NONE)
        bs_jfr_remember(b->c, &b->streams, key, stream = new_stream(b));
    return stream;
}

static void find_first_of_each_collection(binding *b)
{
    bs_jfr_chunk *chunk = b->c->chunk;
    for (b->event.count = 0; bs_jfr_next(b->c, b->type, &b->event);) {
        uint64_t id = (uint64_t)bs_jfr_get_integer(chunk, &b->event, b->gc_id);
        int64_t start = bs_jfr_get_integer(chunk, &b->event, b->start);
        uint32_t index = bs_map_get(&b->first_ids, id);
        if (index != BS_NONE)
            b->firsts.items[index] = BS_MIN(b->firsts.items[index], start);
        else if (bs_vec_push(chunk->arena.budget, &b->firsts, start))
            bs_jfr_remember(b->c, &b->first_ids, id, (uint32_t)b->firsts.count - 1);
        else
            bs_jfr_no_memory(chunk);
    }
}

static int64_t time_of(binding *b)
{
    bs_jfr_chunk *chunk = b->c->chunk;
    switch (b->rule->time) {
    case BS_JFR_AT_CHUNK:
        return chunk->start;
    case BS_JFR_AT_JVM_START:
        return b->c->inherited->start_ms * NS_PER_MS;
    case BS_JFR_AT_COLLECTION: {
        uint32_t index = bs_map_get(&b->first_ids, (uint64_t)bs_jfr_get_integer(chunk, &b->event, b->gc_id));
        return index < b->firsts.count ? bs_jfr_time(chunk, b->firsts.items[index]) : chunk->start;
    }
    default:
        return bs_jfr_time(chunk, bs_jfr_get_integer(chunk, &b->event, b->start));
    }
}

static void add_event(binding *b)
{
    bs_jfr_converter *c = b->c;
    int64_t values[BS_JFR_MAX_COLUMNS];
    for (uint32_t i = 0; i < b->column_count; i++)
        values[i] = value_of(b, i);
    uint32_t stack = BS_EMPTY_STACK, context = 0;
    for (size_t i = 0; i < BS_JFR_MAX_PARTS && b->rule->stack[i].kind != BS_JFR_END; i++)
        stack = extend(b, stack, &b->rule->stack[i], b->parts[i]);
    if (b->thread != BS_JFR_NO_FIELD)
        context = bs_jfr_thread_context(c, bs_jfr_get(c->chunk, &b->event, b->thread));
    uint32_t stream = stream_of(b);
    int64_t time = time_of(b);
    if (b->rule->time == BS_JFR_AT_EVENT) {
        bs_builder_add_event(c->builder, stream, time, stack, context, values);
        return;
    }
    if (b->row == BS_NONE || stream != b->row_stream || time != b->row_time)
        b->row = bs_builder_row(c->builder, b->row_stream = stream, b->row_time = time);
    bs_builder_add(c->builder, b->row, stack, context, values);
}

static void apply_to_type(bs_jfr_converter *c, const bs_jfr_rule *rule, const bs_jfr_type *type, const bs_map *omitted)
{
    binding b = {.c = c, .rule = rule, .type = type, .row = BS_NONE, .omitted = omitted};
    bind(&b);
    if (rule->time == BS_JFR_AT_COLLECTION)
        find_first_of_each_collection(&b);
    for (b.event.count = 0; bs_jfr_next(c, type, &b.event);)
        if (is_selected(&b))
            add_event(&b);
    bs_map_free(&b.streams);
    bs_map_free(&b.addresses);
    bs_map_free(&b.first_ids);
    bs_free(b.firsts.items);
}

static void find_omitted(bs_jfr_converter *c, const bs_jfr_rule *rule, bs_map *omitted)
{
    BS_JFR_EACH_TYPE(type, c->chunk, rule->except.event)
    {
        binding b = {.c = c, .except = locate(type, rule->except.field)};
        while (bs_jfr_next(c, type, &b.event))
            bs_jfr_remember(c, omitted, bs_builder_string(c->builder, describe(&b, b.except)), 0);
    }
}

static void apply(bs_jfr_converter *c, const bs_jfr_rule *rule)
{
    for (size_t i = 0; i < BS_COUNT(rule->unless); i++)
        if (rule->unless[i] && bs_jfr_find(c->chunk, rule->unless[i], NULL))
            return;
    if (rule->time == BS_JFR_AT_JVM_START && !c->inherited->has_start)
        return;
    bs_map omitted = {.budget = c->chunk->arena.budget};
    if (rule->except.event)
        find_omitted(c, rule, &omitted);
    for (size_t i = 0; i < BS_JFR_MAX_EVENTS && rule->events[i]; i++) {
        BS_JFR_EACH_TYPE(type, c->chunk, rule->events[i])
        {
            apply_to_type(c, rule, type, &omitted);
        }
    }
    bs_map_free(&omitted);
}

void bs_jfr_add_runtime(bs_jfr_converter *c)
{
    bs_jfr_add_facts(c);
    bs_jfr_add_collections(c);
    for (size_t i = 0; i < bs_jfr_rule_count; i++)
        apply(c, &bs_jfr_rules[i]);
}
