/* field.h: what the codecs know about one field, and how one is read from the wire. */
#pragma once

#include "base/reader.h"
#include "server/protobuf/codec.h"

enum { BS_JSON_NAME_MAX = 128 };

typedef struct {
    uint32_t number;
    ProtobufCWireType wire_type;
    uint64_t bits;  /* of a varint or a fixed-width value */
    bs_slice bytes; /* of a length-prefixed value */
} bs_wire_field;

typedef union {
    uint32_t bits;
    float value;
} bs_float_bits;

typedef union {
    uint64_t bits;
    double value;
} bs_double_bits;

/* How a string or bytes field reads in JSON. */
typedef enum { BS_AS_TEXT, BS_AS_BASE64, BS_AS_HEX } bs_json_bytes;

/* Reads a value that is not length-prefixed. */
uint64_t bs_wire_scalar(bs_reader *r, ProtobufCWireType wire_type);
/* Reads the next field. False at the end, and on damage, which fails the reader. */
bool bs_wire_next(bs_reader *r, bs_wire_field *out);

/* The wire type of one value, when it is not packed. */
ProtobufCWireType bs_field_wire_type(const ProtobufCFieldDescriptor *field);
bs_json_bytes bs_field_json_bytes(const ProtobufCFieldDescriptor *field, bs_json_dialect dialect);
/* The name without its underscores, and with a capital after each. Returns `name`. */
const char *bs_field_json_name(const ProtobufCFieldDescriptor *field, char name[BS_JSON_NAME_MAX]);
