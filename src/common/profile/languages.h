/* A set of languages. */
#pragma once

#include "common/base/error.h"
#include "common/profile/language.h"

/* A bit for each language. */
typedef unsigned Languages;

enum { LANGUAGES_ALL = (1 << LANGUAGE_COUNT) - 2 };

static inline bool languages_have(Languages languages, Language language)
{
    return languages >> language & 1;
}

/* The language of this name, in any letter case, or LANGUAGE_NONE. */
Language language_find(const char *text, size_t length);

/* Reads "all", "none", or names with commas or spaces between them. */
int languages_parse(const char *text, Languages *out, Error *error);
