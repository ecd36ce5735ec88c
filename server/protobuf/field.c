#include "server/protobuf/field.h"

#include <ctype.h>

enum { LARGEST_FIELD_NUMBER = (1 << 29) - 1 };

/* Descriptors cannot tell these from other bytes. Text is declared as bytes where invalid UTF-8 must be repaired
 * and not refused. */
static const char *const text_fields[] = {"string_table", "string_value"};
static const char *const otlp_id_fields[] = {"trace_id", "span_id", "parent_span_id", "profile_id"};

uint64_t bs_wire_scalar(bs_reader *r, ProtobufCWireType wire_type)
{
    switch (wire_type) {
    case PROTOBUF_C_WIRE_TYPE_VARINT:
        return bs_read_varint(r);
    case PROTOBUF_C_WIRE_TYPE_64BIT:
        return bs_read_u64le(r);
    case PROTOBUF_C_WIRE_TYPE_32BIT:
        return bs_read_u32le(r);
    default:
        bs_reader_fail(r);
        return 0;
    }
}

bool bs_wire_next(bs_reader *r, bs_wire_field *out)
{
    if (bs_reader_left(r) == 0)
        return false;
    uint64_t key = bs_read_varint(r);
    *out = (bs_wire_field){.number = (uint32_t)(key >> 3), .wire_type = (ProtobufCWireType)(key & 7)};
    if (key >> 3 == 0 || key >> 3 > LARGEST_FIELD_NUMBER)
        bs_reader_fail(r);
    else if (out->wire_type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
        out->bytes = bs_read_sized(r);
    else
        out->bits = bs_wire_scalar(r, out->wire_type);
    return !r->failed;
}

ProtobufCWireType bs_field_wire_type(const ProtobufCFieldDescriptor *field)
{
    switch (field->type) {
    case PROTOBUF_C_TYPE_SFIXED32:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_FLOAT:
        return PROTOBUF_C_WIRE_TYPE_32BIT;
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return PROTOBUF_C_WIRE_TYPE_64BIT;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
    default:
        return PROTOBUF_C_WIRE_TYPE_VARINT;
    }
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

bs_json_bytes bs_field_json_bytes(const ProtobufCFieldDescriptor *field, bs_json_dialect dialect)
{
    if (field->type == PROTOBUF_C_TYPE_STRING || is_among(field->name, text_fields, BS_COUNT(text_fields)))
        return BS_AS_TEXT;
    bool is_id = dialect == BS_JSON_OTLP && is_among(field->name, otlp_id_fields, BS_COUNT(otlp_id_fields));
    return is_id ? BS_AS_HEX : BS_AS_BASE64;
}

const char *bs_field_json_name(const ProtobufCFieldDescriptor *field, char name[BS_JSON_NAME_MAX])
{
    size_t size = 0;
    for (const char *c = field->name; *c && size < BS_JSON_NAME_MAX - 1; c++)
        if (*c != '_')
            name[size++] = c > field->name && c[-1] == '_' ? (char)toupper((unsigned char)*c) : *c;
    name[size] = '\0';
    return name;
}
