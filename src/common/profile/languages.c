#include "common/profile/languages.h"

#include <string.h>

#define SEPARATORS ", \t"

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncasecmp(text, word, length) == 0;
}

Language language_find(const char *text, size_t length)
{
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (is_word(text, length, language_name(language)))
            return language;
    return LANGUAGE_NONE;
}

int languages_parse(const char *text, Languages *out, Error *error)
{
    if (strcasecmp(text, "all") == 0 || strcasecmp(text, "none") == 0) {
        *out = strcasecmp(text, "all") == 0 ? LANGUAGES_ALL : 0;
        return 0;
    }
    Languages languages = 0;
    do {
        size_t length = strcspn(text, SEPARATORS);
        Language language = language_find(text, length);
        if (language == LANGUAGE_NONE)
            return ERROR(error, -EINVAL,
                         "\"%.*s\" is not python, java, node or php; list some of those, or give "
                         "all or none alone",
                         (int)length, text);
        languages |= 1U << language;
        text += length + strspn(text + length, SEPARATORS);
    } while (*text != '\0');
    *out = languages;
    return 0;
}
