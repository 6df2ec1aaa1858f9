/*
 * The tables that all the profiles of an OTLP message share. Each starts with its type's zero
 * value. An item is known by its packed bytes, so none is there twice, and it is added only when
 * something refers to it. The add functions return a position or -ENOMEM.
 */
#pragma once

#include "common/profile/profile.h"
#include "export/formats/otlp.pb-c.h"
#include "export/formats/packed.h"

typedef struct OtlpDictionary {
    const Profile *profile;
    Strings strings;
    PackedTable mappings, locations, functions, attributes, stacks;
    U32Vec by_module, by_location, by_stack; /* the positions of the profile's own, or 0 */
    Buffer name;                             /* scratch space */
    VEC(int32_t) frames;                     /* scratch space */
} OtlpDictionary;

/* Fills what is all zeros. */
int otlp_dictionary_init(OtlpDictionary *dictionary, const Profile *profile);
void otlp_dictionary_deinit(OtlpDictionary *dictionary);

/* Adds one of the profile's stacks, with its locations, functions and mappings. */
int otlp_dictionary_add_stack(OtlpDictionary *dictionary, uint32_t stack);

/* An empty text is no attribute, and gives 0. */
int otlp_dictionary_add_attribute(OtlpDictionary *dictionary, const char *key, Otlp__Value value);

/* Appends a request that holds the dictionary alone. Returns 0 or -ENOMEM. */
int otlp_dictionary_pack(const OtlpDictionary *dictionary, Buffer *out);

/* `text` must outlive the value. */
static inline Otlp__Value otlp_text(const char *text)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_TEXT;
    value.text = (char *)text;
    return value;
}

static inline Otlp__Value otlp_number(int64_t number)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_NUMBER;
    value.number = number;
    return value;
}

static inline Otlp__Value otlp_true(void)
{
    Otlp__Value value = OTLP__VALUE__INIT;
    value.kind_case = OTLP__VALUE__KIND_TRUTH;
    value.truth = true;
    return value;
}

static inline bool otlp_value_is_empty(const Otlp__Value *value)
{
    return value->kind_case == OTLP__VALUE__KIND_TEXT && value->text[0] == '\0';
}
