/* codec.h: protobuf for every RPC, driven by protobuf-c's descriptors. JSON is transcoded to and from the wire
 * format, so a handler sees one kind of message. Safe on any thread. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

enum { BS_PROTO_MAX_DEPTH = 32 };

/* OTLP's JSON writes trace, span and profile IDs in hex, where protobuf's own has base64. */
typedef enum { BS_JSON_STANDARD, BS_JSON_OTLP } bs_json_dialect;

/* Checks what protobuf-c does not (depth, UTF-8, NUL in strings), then unpacks into the arena.
 * A bad message is BS_INVALID. */
bs_code bs_proto_unpack(bs_arena *arena, const ProtobufCMessageDescriptor *type, bs_slice wire, ProtobufCMessage **out,
                        bs_error *err);
/* Appends the message. A failure shows in out->failed. */
void bs_proto_pack(const ProtobufCMessage *message, bs_buf *out);

/* Appends the wire form of a JSON object. A bad one is BS_INVALID, and the message names the field. */
bs_code bs_proto_from_json(const ProtobufCMessageDescriptor *type, bs_slice json, bs_json_dialect dialect, bs_buf *wire,
                           bs_error *err);
/* Appends the JSON form of a message, whose fields may come in any order. No tree is built. */
bs_code bs_proto_to_json(const ProtobufCMessageDescriptor *type, bs_slice wire, bs_json_dialect dialect, bs_buf *json,
                         bs_error *err);
