/* The metadata record: a table of strings, then a tree of elements whose names and attributes index it.
 *
 *     root / metadata / class(id, name, simpleType) / field(name, class, constantPool, dimension) / annotation */
#include <inttypes.h>

#include "base/text.h"
#include "ingest/jfr/format/text.h"
#include "ingest/jfr/format/varint.h"

enum { DEPTH_CLASS = 2, DEPTH_FIELD = 3, DEPTH_ANNOTATION = 4, MAX_NAME_SIZE = 2048, MAX_ID_SIZE = 20 };

static const bs_slice path[] = {
    [1] = BS_SLICE_INIT("metadata"),
    [DEPTH_CLASS] = BS_SLICE_INIT("class"),
    [DEPTH_FIELD] = BS_SLICE_INIT("field"),
    [DEPTH_ANNOTATION] = BS_SLICE_INIT("annotation"),
};

static const bs_slice kind_names[] = {
    [BS_JFR_STRING] = BS_SLICE_INIT("java.lang.String"),
    [BS_JFR_FLOAT] = BS_SLICE_INIT("float"),
    [BS_JFR_DOUBLE] = BS_SLICE_INIT("double"),
    [BS_JFR_BOOLEAN] = BS_SLICE_INIT("boolean"),
    [BS_JFR_BYTE] = BS_SLICE_INIT("byte"),
    [BS_JFR_CHAR] = BS_SLICE_INIT("char"),
    [BS_JFR_SHORT] = BS_SLICE_INIT("short"),
    [BS_JFR_INT] = BS_SLICE_INIT("int"),
    [BS_JFR_LONG] = BS_SLICE_INIT("long"),
};

static const struct {
    bs_slice name;
    int64_t ns;
} units[] = {
    {BS_SLICE_INIT("NANOSECONDS"), 1},
    {BS_SLICE_INIT("MICROSECONDS"), 1000},
    {BS_SLICE_INIT("MILLISECONDS"), 1000000},
    {BS_SLICE_INIT("SECONDS"), 1000000000},
};

/* The attributes that matter. Those that are absent are empty. */
typedef struct {
    const uint8_t *start;
    bs_slice tag, id, name, class, simple, pooled, dimension, value;
    uint32_t child_count;
} element;

/* Types may be declared after their use, so they are looked up once the whole tree is read. */
typedef struct {
    bs_jfr_field field;
    const uint8_t *start;
    uint64_t type_id, annotation_id; /* the annotation is the one that named a unit */
} pending_field;

typedef struct {
    bs_jfr_chunk *chunk;
    bs_reader *r;
    bs_slice *strings;
    uint32_t string_count;
    BS_VEC(pending_field) fields; /* of all types, in order */
} parser;

static bool read_strings(parser *p)
{
    const uint8_t *start = p->r->next;
    bs_jfr_skip_varints(p->r, 3); /* start, duration and ID */
    p->string_count = bs_jfr_count(p->r);
    if (!(p->strings = bs_arena_array(&p->chunk->arena, bs_slice, p->string_count)))
        return bs_jfr_no_memory(p->chunk);
    for (uint32_t i = 0; i < p->string_count && !p->r->failed; i++)
        p->strings[i] = bs_jfr_read_string(p->chunk, p->r);
    if (p->r->failed)
        bs_jfr_fail(p->chunk, start, "the metadata's strings run past the end of its record");
    return !p->chunk->failed;
}

static bs_slice read_indexed(parser *p)
{
    const uint8_t *start = p->r->next;
    uint64_t index = bs_jfr_varint(p->r);
    if (index < p->string_count)
        return p->strings[index];
    if (!p->r->failed)
        bs_jfr_fail(p->chunk, start, "string index %" PRIu64 " is outside the metadata's %u strings", index,
                    p->string_count);
    return BS_S("");
}

static bool read_element(parser *p, element *e)
{
    *e = (element){.start = p->r->next};
    e->tag = read_indexed(p);
    for (uint32_t left = bs_jfr_count(p->r); left && !p->chunk->failed; left--) {
        bs_slice key = read_indexed(p), value = read_indexed(p);
        if (bs_slice_is(key, "class"))
            e->class = value;
        else if (bs_slice_is(key, "value"))
            e->value = value;
        else if (bs_slice_is(key, "name"))
            e->name = value;
        else if (bs_slice_is(key, "id"))
            e->id = value;
        else if (bs_slice_is(key, "constantPool"))
            e->pooled = value;
        else if (bs_slice_is(key, "simpleType"))
            e->simple = value;
        else if (bs_slice_is(key, "dimension"))
            e->dimension = value;
    }
    e->child_count = bs_jfr_count(p->r);
    if (p->r->failed)
        bs_jfr_fail(p->chunk, e->start, "a metadata element runs past the end of its record");
    return !p->chunk->failed;
}

static bool parse_id(bs_slice text, uint64_t *id)
{
    return text.size <= MAX_ID_SIZE && bs_parse_u64(text, id);
}

/* Checks what classes and fields have in common: a name, and the ID of a type. */
static bool check_declaration(parser *p, const element *e, bs_slice id_text, uint64_t *id)
{
    if (e->name.size > MAX_NAME_SIZE)
        return bs_jfr_fail(p->chunk, e->start, "a %.*s has a name of over %d bytes", BS_FMT(e->tag), MAX_NAME_SIZE);
    return parse_id(id_text, id) ||
           bs_jfr_fail(p->chunk, e->start, "%.*s %.*s has no type ID", BS_FMT(e->tag), BS_BRIEF(e->name));
}

static bool add_class(parser *p, const element *e)
{
    bs_jfr_chunk *chunk = p->chunk;
    bs_jfr_type type = {
        .name = e->name, .simple = bs_slice_is(e->simple, "true"), .pool.others.budget = chunk->arena.budget};
    if (!check_declaration(p, e, e->id, &type.id))
        return false;
    for (bs_jfr_kind kind = BS_JFR_STRING; kind <= BS_JFR_LONG; kind++)
        if (bs_slice_equal(type.name, kind_names[kind]))
            type.kind = kind;
    return (bs_map_put(&chunk->type_ids, type.id, (uint32_t)chunk->types.count) &&
            bs_vec_push(chunk->arena.budget, &chunk->types, type)) ||
           bs_jfr_no_memory(chunk);
}

static bool add_field(parser *p, const element *e)
{
    pending_field pending = {
        .field = {.name = e->name, .pooled = bs_slice_is(e->pooled, "true"), .array = bs_slice_is(e->dimension, "1")},
        .start = e->start,
    };
    if (!check_declaration(p, e, e->class, &pending.type_id))
        return false;
    p->chunk->types.items[p->chunk->types.count - 1].field_count++;
    return bs_vec_push(p->chunk->arena.budget, &p->fields, pending) || bs_jfr_no_memory(p->chunk);
}

static void add_annotation(parser *p, const element *e)
{
    pending_field *pending = &p->fields.items[p->fields.count - 1];
    for (size_t i = 0; i < BS_COUNT(units); i++)
        if (bs_slice_equal(e->value, units[i].name) && parse_id(e->class, &pending->annotation_id))
            pending->field.unit = units[i].ns;
}

static bool read_tree(parser *p)
{
    uint32_t children_left[BS_JFR_MAX_NESTING + 1] = {1};
    size_t depth = 0, matched = 0; /* the open elements, and how many of them follow `path` */
    for (;;) {
        while (children_left[depth] == 0)
            if (depth-- == 0)
                return true;
        children_left[depth]--;
        matched = BS_MIN(matched, depth);
        element e;
        if (!read_element(p, &e))
            return false;
        if (depth == BS_JFR_MAX_NESTING)
            return bs_jfr_fail(p->chunk, e.start, "metadata elements nest more than %d deep", BS_JFR_MAX_NESTING);
        if (matched == depth && (depth == 0 || (depth < BS_COUNT(path) && bs_slice_equal(e.tag, path[depth])))) {
            matched++;
            if ((depth == DEPTH_CLASS && !add_class(p, &e)) || (depth == DEPTH_FIELD && !add_field(p, &e)))
                return false;
            if (depth == DEPTH_ANNOTATION)
                add_annotation(p, &e);
        }
        children_left[++depth] = e.child_count;
    }
}

static bool link_fields(parser *p)
{
    bs_jfr_chunk *chunk = p->chunk;
    bs_jfr_field *fields = bs_arena_array(&chunk->arena, bs_jfr_field, p->fields.count);
    if (!fields)
        return bs_jfr_no_memory(chunk);
    for (size_t i = 0; i < p->fields.count; i++) {
        const pending_field *pending = &p->fields.items[i];
        bs_jfr_field *field = &fields[i];
        *field = pending->field;
        if (!(field->type = bs_jfr_type_of(chunk, pending->type_id)))
            return bs_jfr_fail(chunk, pending->start, "field %.*s has the undeclared type %" PRIu64,
                               BS_BRIEF(field->name), pending->type_id);
        field->varint = !field->array && (field->pooled || field->type->kind >= BS_JFR_CHAR);
        field->integer = field->varint && !field->pooled ? field->type->kind : BS_JFR_STRUCT;
        const bs_jfr_type *annotation = field->unit ? bs_jfr_type_of(chunk, pending->annotation_id) : NULL;
        if (!annotation || !bs_slice_is(annotation->name, "jdk.jfr.Timespan"))
            field->unit = 0;
    }
    for (size_t i = 0; i < chunk->types.count; i++) {
        bs_jfr_type *type = &chunk->types.items[i];
        type->fields = fields;
        fields += type->field_count;
        if (type->kind != BS_JFR_STRUCT)
            type->field_count = 0;
        if (type->kind == BS_JFR_STRING)
            chunk->string_type = type;
    }
    return true;
}

/* Returns whether the type had any fields that take no bytes. */
static bool drop_empty_fields(bs_jfr_type *type)
{
    uint32_t count = type->field_count, kept = 0;
    for (uint32_t i = 0; i < count; i++) {
        const bs_jfr_field *field = &type->fields[i];
        if (field->pooled || field->array || field->type->kind != BS_JFR_STRUCT || field->type->field_count)
            type->fields[kept++] = *field;
    }
    type->field_count = kept;
    return kept < count;
}

static bool classify_types(bs_jfr_chunk *chunk, const uint8_t *start)
{
    bool changed = true;
    for (int round = 0; changed; round++) {
        if (round > BS_JFR_MAX_NESTING)
            return bs_jfr_fail(chunk, start, "inline types nest more than %d deep", BS_JFR_MAX_NESTING);
        changed = false;
        for (size_t i = 0; i < chunk->types.count; i++)
            changed |= drop_empty_fields(&chunk->types.items[i]);
    }
    for (size_t i = 0; i < chunk->types.count; i++) {
        bs_jfr_type *type = &chunk->types.items[i];
        type->simple = type->simple && type->field_count == 1 && !type->fields[0].array;
        type->flat = type->kind == BS_JFR_STRUCT;
        for (uint32_t f = 0; f < type->field_count; f++)
            type->flat &= type->fields[f].varint;
    }
    for (size_t i = 0; i < chunk->types.count; i++) {
        const bs_jfr_type *type = &chunk->types.items[i];
        for (bs_jfr_field *field = type->fields; field < type->fields + type->field_count; field++)
            field->reference = field->varint && field->type->kind == BS_JFR_STRUCT && !field->type->simple;
    }
    return true;
}

bool bs_jfr_read_metadata(bs_jfr_chunk *chunk, bs_reader *r)
{
    const uint8_t *start = r->next;
    parser p = {.chunk = chunk, .r = r};
    bool read = read_strings(&p) && read_tree(&p) && link_fields(&p) && classify_types(chunk, start);
    bs_free(p.fields.items);
    return read;
}
