/* Formats, parses, matches and sorts for ever, so that its time is spent all over libc. */
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORDS = 2000 };

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

int main(void)
{
    regex_t pattern;
    if (regcomp(&pattern, "([0-9]+)\\.[0-9]*7", REG_EXTENDED) != 0)
        return 1;
    for (double number = 1;;) {
        char *words[WORDS];
        for (size_t i = 0; i < WORDS; i++) {
            char text[64];
            snprintf(text, sizeof(text), "%zu %f", i * 7919 % WORDS, number);
            number = strtod(text, NULL) / 3 + regexec(&pattern, text, 0, NULL, 0);
            words[i] = strdup(text);
        }
        qsort(words, WORDS, sizeof(*words), compare);
        for (size_t i = 0; i < WORDS; i++)
            free(words[i]);
    }
}
