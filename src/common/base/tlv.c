#include "common/base/tlv.h"

/* The length is not known yet. It gets one byte, which is enough for most records. */
size_t tlv_begin(Buffer *out, uint32_t type)
{
    BUFFER_PUT_NUMBERS(out, type, 0);
    return out->size;
}

void tlv_end(Buffer *out, size_t start)
{
    if (out->failed)
        return;
    size_t length = out->size - start;
    if (length < 0x80) {
        out->data[start - 1] = (char)length;
        return;
    }

    /* Encode a longer length at the end, and then move it in front of the fields. */
    buffer_put_number(out, length);
    if (out->failed)
        return;
    char prefix[NUMBER_MAX_BYTES];
    size_t prefix_bytes = out->size - start - length;
    memcpy(prefix, out->data + start + length, prefix_bytes);
    memmove(out->data + start - 1 + prefix_bytes, out->data + start, length);
    memcpy(out->data + start - 1, prefix, prefix_bytes);
    buffer_truncate(out, out->size - 1);
}

void tlv_put_numbers(Buffer *out, uint32_t type, const uint64_t *numbers, size_t count)
{
    size_t start = tlv_begin(out, type);
    buffer_put_numbers(out, numbers, count);
    tlv_end(out, start);
}
