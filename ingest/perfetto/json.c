#include "ingest/perfetto/json.h"

#include <jansson.h>

#include "base/text.h"
#include "proto/perfetto.pb-c.h"

/* A message that has been made, and whose fields are still to be read. */
typedef struct {
    const json_t *json;
    ProtobufCMessage *message;
} pending;

typedef struct {
    bs_arena *arena;
    BS_VEC(pending) queue;
} reader;

static bs_code enqueue(reader *r, const json_t *json, const ProtobufCMessageDescriptor *type, const char *name,
                       ProtobufCMessage **out, bs_error *err)
{
    if (!json_is_object(json))
        return bs_fail(err, BS_MALFORMED, "%s is not an object", name);
    *out = bs_proto_new(r->arena, type);
    return *out && bs_arena_push(r->arena, &r->queue, (pending){json, *out}) ? BS_OK : bs_no_memory(err);
}

static bs_code read_messages(reader *r, const json_t *json, const ProtobufCFieldDescriptor *field, char *message,
                             bs_error *err)
{
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return enqueue(r, json, field->descriptor, field->name, (ProtobufCMessage **)(message + field->offset), err);
    if (!json_is_array(json))
        return bs_fail(err, BS_MALFORMED, "%s is not an array", field->name);
    size_t count = json_array_size(json);
    ProtobufCMessage **items = bs_arena_array(r->arena, ProtobufCMessage *, count);
    if (!items)
        return bs_no_memory(err);
    *(ProtobufCMessage ***)(message + field->offset) = items;
    *(size_t *)(message + field->quantifier_offset) = count;
    for (size_t i = 0; i < count; i++)
        if (enqueue(r, json_array_get(json, i), field->descriptor, field->name, &items[i], err) != BS_OK)
            return err->code;
    return BS_OK;
}

static bs_code read_scalar(reader *r, const json_t *json, const ProtobufCFieldDescriptor *field, void *to,
                           bs_error *err)
{
    bs_slice text = {(const uint8_t *)json_string_value(json), json_string_length(json)};
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT64:
        *(int64_t *)to = json_integer_value(json);
        return json_is_integer(json) || bs_parse_i64(text, to)
                   ? BS_OK
                   : bs_fail(err, BS_MALFORMED, "%s is not a 64-bit integer", field->name);
    case PROTOBUF_C_TYPE_DOUBLE:
        *(double *)to = json_number_value(json);
        return json_is_number(json) || bs_parse_double(text, to)
                   ? BS_OK
                   : bs_fail(err, BS_MALFORMED, "%s is not a finite number", field->name);
    case PROTOBUF_C_TYPE_BOOL:
        *(protobuf_c_boolean *)to = json_is_true(json);
        return json_is_boolean(json) ? BS_OK : bs_fail(err, BS_MALFORMED, "%s is not true or false", field->name);
    default:
        if (!json_is_string(json))
            return bs_fail(err, BS_MALFORMED, "%s is not a string", field->name);
        uint8_t *copy = bs_arena_dup(r->arena, text.data, text.size, 1);
        *(ProtobufCBinaryData *)to = (ProtobufCBinaryData){text.size, copy};
        return copy ? BS_OK : bs_no_memory(err);
    }
}

static bs_code read_fields(reader *r, pending next, bs_error *err)
{
    const ProtobufCMessageDescriptor *type = next.message->descriptor;
    bs_code code = BS_OK;
    for (const ProtobufCFieldDescriptor *field = type->fields; code == BS_OK && field < type->fields + type->n_fields;
         field++) {
        const json_t *json = json_object_get(next.json, field->name);
        if (!json || json_is_null(json))
            continue;
        code = field->type == PROTOBUF_C_TYPE_MESSAGE
                   ? read_messages(r, json, field, (char *)next.message, err)
                   : read_scalar(r, json, field, bs_proto_set(next.message, field->name), err);
    }
    return code;
}

bs_code bs_perfetto_read_json(bs_arena *arena, bs_slice text, ProtobufCMessage **out, bs_error *err)
{
    json_error_t problem;
    json_t *root = json_loadb(text.size ? (const char *)text.data : "", text.size, JSON_ALLOW_NUL, &problem);
    /* jansson leaves the text empty for most allocations that fail. */
    if (!root && (!problem.text[0] || json_error_code(&problem) == json_error_out_of_memory))
        return bs_no_memory(err);
    reader r = {.arena = arena};
    bs_code code = root ? enqueue(&r, root, &perfetto__protos__trace_metrics__descriptor, "the JSON", out, err)
                        : bs_fail(err, BS_MALFORMED, "line %d: %s", problem.line, problem.text);
    for (size_t i = 0; code == BS_OK && i < r.queue.count; i++)
        code = read_fields(&r, r.queue.items[i], err);
    json_decref(root);
    return code;
}
