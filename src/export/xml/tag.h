/* A start tag from the SAX parser, and the values of its attributes as XML Schema spells them. */
#pragma once

#include <libxml/xmlstring.h>
#include <string.h>

#include "common/base/error.h"

/* Text without a NUL. `data` is NULL for an attribute that is absent. */
typedef struct Slice {
    const char *data;
    size_t size;
} Slice;

/* For `%.*s` in a message. */
#define SLICE_SHOWN(slice) (int)MIN((slice).size, (size_t)40), (slice).data

static inline bool slice_is(Slice slice, const char *text)
{
    return slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}

static inline bool is_xml_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* Takes the next word off a list that spaces separate. At the list's end, the word is empty. */
Slice slice_take_word(Slice *list);

/* Takes what comes before the first `mark`, and the mark. Without one, it leaves `data` NULL. */
Slice slice_take_until(Slice *text, char mark);

/* Reads decimal digits and nothing else. */
bool slice_to_number(Slice digits, uint64_t *out);

/* The value of a hexadecimal digit, or -1. */
static inline int hex_digit_value(char digit)
{
    /* Without a branch, which the digits of machine code would mispredict. */
    unsigned byte = (unsigned char)digit;
    int valid = (byte - '0' < 10) | ((byte | 0x20) - 'a' < 6);
    return (int)((byte & 0xf) + 9 * (byte >> 6)) | (valid - 1);
}

/* libxml2 passes each attribute as five pointers. */
enum { SAX_NAME, SAX_PREFIX, SAX_URI, SAX_VALUE, SAX_VALUE_END, SAX_POINTERS };

/*
 * It is valid only during the callback that gets it. An attribute that is missing or malformed
 * reads as 0, and the first such sets `status` and `error`. So read them all, then check `status`
 * once.
 */
typedef struct Tag {
    const char *name;
    const xmlChar **attributes;
    size_t attribute_count;
    int line;
    int status;
    Error *error;
} Tag;

Slice tag_optional(const Tag *tag, const char *name);
Slice tag_required(Tag *tag, const char *name);

/* A value that is one word, without the spaces around it. */
Slice tag_word(Tag *tag, const char *name);

uint64_t tag_number(Tag *tag, const char *name, uint64_t max);
uint64_t tag_number_or(Tag *tag, const char *name, uint64_t max, uint64_t fallback);

/* Reads `0.5` as 500 if `unit`, which is a power of ten, is 1000. Further digits are dropped. */
uint64_t tag_decimal(Tag *tag, const char *name, uint64_t unit);

bool tag_boolean_or(Tag *tag, const char *name, bool fallback);
uint64_t tag_address(Tag *tag, const char *name);
uint64_t tag_time_ns(Tag *tag, const char *name);

/* Fails the tag, because the attribute is missing or "is not `expected`". */
void tag_reject(Tag *tag, const char *name, const char *expected);
