/* What a parser tells the reader, and the values of attributes as XSD spells them. */
#pragma once

#include <string.h>

#include "common/base/error.h"

/* Text without a NUL. `data` is NULL for an attribute that is absent. */
typedef struct Slice {
    const char *data;
    size_t size;
} Slice;

typedef struct Attribute {
    Slice name, value;
} Attribute;

/* It holds only during the call that gets it. */
typedef struct Tag {
    Slice name;
    const Attribute *attributes;
    size_t attribute_count;
    int line; /* 0 if the parser does not count them */
} Tag;

enum { PARSE_STOP = 1 };

/* Each returns 0, PARSE_STOP to end with success, or a negative errno with a sentence. */
typedef struct TagHandler {
    int (*start)(void *context, const Tag *tag, Error *error);
    int (*end)(void *context, Error *error);
    int (*text)(void *context, Slice text, Error *error);
    void *context;
} TagHandler;

static inline bool slice_is(Slice slice, const char *text)
{
    return slice.size == strlen(text) && memcmp(slice.data, text, strlen(text)) == 0;
}

/* For `%.*s` in a message. */
#define SLICE_SHOWN(slice) (int)MIN((slice).size, (size_t)40), (slice).data

static inline bool is_xml_space(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* Takes the next item of a list. At the list's end, it is empty. */
static inline Slice slice_take_word(Slice *list)
{
    size_t start = 0;
    while (start < list->size && is_xml_space(list->data[start]))
        start++;
    size_t end = start;
    while (end < list->size && !is_xml_space(list->data[end]))
        end++;
    Slice word = {end > 0 ? list->data + start : "", end - start};
    if (end > 0)
        *list = (Slice){list->data + end, list->size - end};
    return word;
}

/* Reads decimal digits and nothing else. */
static inline bool slice_to_number(Slice digits, uint64_t *out)
{
    uint64_t number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        unsigned digit = (unsigned)(digits.data[i] - '0');
        if (digit > 9 || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    *out = number;
    return digits.size > 0;
}

/* The value of a hexadecimal digit, or -1. */
static inline int hex_digit_value(char digit)
{
    /* Without a branch, which the digits of machine code would mispredict. */
    unsigned byte = (unsigned char)digit;
    int valid = (byte - '0' < 10) | ((byte | 0x20) - 'a' < 6);
    return (int)((byte & 0xf) + 9 * (byte >> 6)) | (valid - 1);
}

/*
 * Reads the attributes of one tag. The first that is missing or malformed is remembered, with its
 * sentence, and gives 0. So read them all, then look at `status` once.
 */
typedef struct Fields {
    const Tag *tag;
    Error *error;
    int status;
} Fields;

static inline Slice fields_optional(const Fields *fields, const char *name)
{
    for (size_t i = 0; i < fields->tag->attribute_count; i++)
        if (slice_is(fields->tag->attributes[i].name, name))
            return fields->tag->attributes[i].value;
    return (Slice){0};
}

void fields_reject(Fields *fields, const char *name, Slice value, const char *expected);
uint64_t fields_parse_number(Fields *fields, const char *name, Slice value, uint64_t max);

static inline Slice fields_required(Fields *fields, const char *name)
{
    Slice value = fields_optional(fields, name);
    if (!value.data)
        fields_reject(fields, name, value, NULL);
    return value;
}

static inline uint64_t fields_number(Fields *fields, const char *name, uint64_t max)
{
    return fields_parse_number(fields, name, fields_optional(fields, name), max);
}

static inline uint64_t fields_number_or(Fields *fields, const char *name, uint64_t max,
                                        uint64_t fallback)
{
    Slice value = fields_optional(fields, name);
    return value.data ? fields_parse_number(fields, name, value, max) : fallback;
}

/* A value that is one word, without the spaces around it. */
Slice fields_word(Fields *fields, const char *name);

uint64_t fields_address(Fields *fields, const char *name);
uint64_t fields_time_ns(Fields *fields, const char *name);
bool fields_switch(Fields *fields, const char *name, bool fallback);
