/* message.c: protobuf-c's structs, to and from the wire. */
#include "proto/message.h"
#include "base/text.h"
#include "server/protobuf/field.h"

static bs_code check_string(const ProtobufCFieldDescriptor *field, bs_slice text, bs_error *err)
{
    if (!bs_utf8_valid(text))
        return bs_fail(err, BS_INVALID, "field %s is not valid UTF-8: \"%.*s\"", field->name, BS_BRIEF(text));
    if (memchr(text.data, 0, text.size))
        return bs_fail(err, BS_INVALID, "field %s holds a NUL character after \"%.*s\"", field->name, BS_BRIEF(text));
    return BS_OK;
}

static bs_code check(const ProtobufCMessageDescriptor *type, bs_slice wire, bs_error *err)
{
    struct level {
        const ProtobufCMessageDescriptor *type;
        bs_reader reader;
    } levels[BS_PROTO_MAX_DEPTH] = {{type, bs_reader_of(wire)}};
    for (size_t depth = 1; depth;) {
        struct level *top = &levels[depth - 1];
        bs_wire_field value;
        if (!bs_wire_next(&top->reader, &value)) {
            if (top->reader.failed)
                return bs_fail(err, BS_INVALID, "the protobuf message %s is damaged or cut short", top->type->name);
            depth--;
            continue;
        }
        if (value.bytes.size == 0)
            continue;
        const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(top->type, value.number);
        if (field && field->type == PROTOBUF_C_TYPE_STRING && check_string(field, value.bytes, err) != BS_OK)
            return bs_wrap(err, "%s", top->type->short_name);
        if (field && field->type == PROTOBUF_C_TYPE_MESSAGE) {
            if (depth == BS_PROTO_MAX_DEPTH)
                return bs_fail(err, BS_INVALID, "messages are nested more than %d deep", BS_PROTO_MAX_DEPTH);
            levels[depth++] = (struct level){field->descriptor, bs_reader_of(value.bytes)};
        }
    }
    return BS_OK;
}

bs_code bs_proto_unpack(bs_arena *arena, const ProtobufCMessageDescriptor *type, bs_slice wire, ProtobufCMessage **out,
                        bs_error *err)
{
    if (wire.size > INT32_MAX)
        return bs_fail(err, BS_LIMIT, "a protobuf message cannot be larger than 2 GiB");
    if (check(type, wire, err) != BS_OK)
        return err->code;
    bs_code code = bs_proto_read(arena, type, wire, out, err);
    return code == BS_MALFORMED ? err->code = BS_INVALID : code;
}

void bs_proto_pack(const ProtobufCMessage *message, bs_buf *out)
{
    uint8_t *to = bs_buf_reserve(out, protobuf_c_message_get_packed_size(message));
    if (to)
        out->size += protobuf_c_message_pack(message, to);
}
