#include "proto/message.h"

typedef struct {
    bs_arena *arena;
    bool refused;
} allocation_state;

static void *allocate(void *data, size_t size)
{
    allocation_state *state = data;
    void *block = bs_arena_alloc(state->arena, 1, size);
    state->refused |= !block;
    return block;
}

static void keep(void *data, void *block)
{
    (void)data;
    (void)block;
}

ProtobufCMessage *bs_proto_new(bs_arena *arena, const ProtobufCMessageDescriptor *type)
{
    ProtobufCMessage *message = bs_arena_alloc(arena, 1, type->sizeof_message);
    if (message)
        protobuf_c_message_init(type, message);
    return message;
}

bs_code bs_proto_read(bs_arena *arena, const ProtobufCMessageDescriptor *type, bs_slice bytes, ProtobufCMessage **out,
                      bs_error *err)
{
    allocation_state state = {.arena = arena};
    *out = protobuf_c_message_unpack(type, &(ProtobufCAllocator){allocate, keep, &state}, bytes.size, bytes.data);
    if (*out)
        return BS_OK;
    return state.refused ? bs_no_memory(err) : bs_fail(err, BS_MALFORMED, "not a protobuf %s", type->short_name);
}

const void *bs_proto_get(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    const char *base = (const char *)message;
    return field && *(const protobuf_c_boolean *)(base + field->quantifier_offset) ? base + field->offset : NULL;
}

void *bs_proto_set(ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    if (!field)
        return NULL;
    char *base = (char *)message;
    *(protobuf_c_boolean *)(base + field->quantifier_offset) = true;
    return base + field->offset;
}
