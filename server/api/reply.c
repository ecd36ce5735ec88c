#include "server/api/reply.h"

#include "base/text.h"

bs_code bs_reply_as(bs_call *call, const char *content_type, bs_error *err)
{
    call->content_type = content_type;
    return call->reply.failed ? bs_no_memory(err) : BS_OK;
}

void bs_reply_labels(bs_buf *out, bs_labels labels)
{
    bs_buf_byte(out, '{');
    for (size_t i = 0; i < labels.count; i++) {
        bs_buf_text(out, i ? "," : "");
        bs_buf_json_string(out, labels.items[i].name);
        bs_buf_byte(out, ':');
        bs_buf_json_string(out, labels.items[i].value);
    }
    bs_buf_byte(out, '}');
}
