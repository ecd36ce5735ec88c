#include "base/buffer.h"

#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

uint8_t *bs_buf_grow(bs_buf *buf, size_t more)
{
    if (buf->failed || more >= SIZE_MAX - 64 - buf->size ||
        !bs_grow(buf->budget, (void *)&buf->data, &buf->capacity, BS_MAX(buf->size + more + 1, 64), 1)) {
        buf->failed = true;
        return NULL;
    }
    return buf->data + buf->size;
}

void bs_buf_sized(bs_buf *buf, bs_slice bytes)
{
    bs_buf_varint(buf, bytes.size);
    bs_buf_slice(buf, bytes);
}

void bs_buf_u32le(bs_buf *buf, uint32_t value)
{
    value = htole32(value);
    bs_buf_write(buf, &value, sizeof value);
}

void bs_buf_u64le(bs_buf *buf, uint64_t value)
{
    value = htole64(value);
    bs_buf_write(buf, &value, sizeof value);
}

void bs_buf_printf(bs_buf *buf, const char *fmt, ...)
{
    for (size_t room = 64;;) {
        char *to = (char *)bs_buf_reserve(buf, room);
        if (!to)
            return;
        va_list args;
        va_start(args, fmt);
        size_t length = (size_t)vsnprintf(to, room, fmt, args);
        va_end(args);
        if (length < room) {
            buf->size += length;
            return;
        }
        room = BS_MAX(length + 1, length); /* a failed vsnprintf gives SIZE_MAX, which no budget grants */
    }
}

void bs_buf_free(bs_buf *buf)
{
    bs_free(buf->data);
    *buf = (bs_buf){.budget = buf->budget};
}
