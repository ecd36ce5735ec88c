/* message.h: protobuf-c messages that live in an arena, and their fields by name. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
#include "base/error.h"

/* An empty message, or NULL if the budget refuses. */
ProtobufCMessage *bs_proto_new(bs_arena *arena, const ProtobufCMessageDescriptor *type);
/* protobuf-c recurses without a limit: if the type can contain itself, check the depth of the bytes first.
 * Bytes that are not such a message are BS_MALFORMED. */
bs_code bs_proto_read(bs_arena *arena, const ProtobufCMessageDescriptor *type, bs_slice bytes, ProtobufCMessage **out,
                      bs_error *err);

/* These two are for proto2's optional numbers, booleans and bytes. Each gives NULL if there is no such field. */

/* The field's value, or NULL if it is unset. */
const void *bs_proto_get(const ProtobufCMessage *message, const char *name);
/* Marks the field as set, and returns where its value goes. */
void *bs_proto_set(ProtobufCMessage *message, const char *name);
