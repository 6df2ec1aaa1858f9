/*
 * Type-length-value records: a number for the type, then a blob that holds the fields (see
 * buffer.h). The length lets a reader skip a type, and trailing fields, that it does not know.
 *
 *     size_t start = tlv_begin(out, TYPE);
 *     buffer_put_text(out, name);
 *     tlv_end(out, start);
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"

/* Returns where the fields start, for tlv_end(). */
size_t tlv_begin(Buffer *out, uint32_t type);
void tlv_end(Buffer *out, size_t start);

/* Appends a whole record whose fields are all numbers. */
void tlv_put_numbers(Buffer *out, uint32_t type, const uint64_t *numbers, size_t count);

#define TLV_PUT_NUMBERS(out, type, ...)                                                            \
    tlv_put_numbers(out, type, (uint64_t[]){__VA_ARGS__}, ARRAY_LEN(((uint64_t[]){__VA_ARGS__})))

/* Moves `in` past one record. Returns its type or -EBADMSG. */
static inline int tlv_read(Cursor *in, Cursor *out_fields)
{
    int type = (int)cursor_number(in, INT32_MAX);
    *out_fields = cursor_blob(in);
    return in->failed ? -EBADMSG : type;
}
