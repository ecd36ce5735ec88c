#include "server/api/messages.h"

#include "proto/message.h"

void *bs_messages_new(bs_arena *arena, const ProtobufCMessageDescriptor *type, size_t count)
{
    void **pointers = bs_arena_array(arena, void *, count);
    uint8_t *messages = bs_arena_alloc(arena, count, type->sizeof_message);
    if (!pointers || !messages)
        return NULL;
    for (size_t i = 0; i < count; i++)
        protobuf_c_message_init(type, pointers[i] = messages + i * type->sizeof_message);
    return pointers;
}

void *bs_message_new(bs_arena *arena, const ProtobufCMessageDescriptor *type)
{
    return bs_proto_new(arena, type);
}

Types__V1__LabelPair **bs_message_labels(bs_arena *arena, bs_labels labels)
{
    Types__V1__LabelPair **pairs = bs_messages_new(arena, &types__v1__label_pair__descriptor, labels.count);
    for (size_t i = 0; pairs && i < labels.count; i++) {
        pairs[i]->name = (char *)labels.items[i].name.data;
        pairs[i]->value = (char *)labels.items[i].value.data;
    }
    return pairs;
}

bool bs_message_call_site(bs_arena *arena, const Types__V1__StackTraceSelector *selector, bs_strings *out)
{
    size_t count = selector ? selector->n_call_site : 0;
    bs_slice *names = bs_arena_array(arena, bs_slice, count);
    for (size_t i = 0; names && i < count; i++)
        names[i] = bs_slice_of(selector->call_site[i]->name);
    *out = (bs_strings){names, count};
    return names != NULL;
}
