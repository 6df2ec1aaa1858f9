#include "cli/verbs/stat/ratios.h"

#include <stdio.h>

#include "common/base/text.h"

/* The generic events' other names: perf's, and libpfm4's on x86-64 and arm64. */
static const struct {
    const char *name, *generic;
} synonyms[] = {
    {"cpu-cycles", "cycles"},
    {"CPU_CYCLES", "cycles"},
    {"UNHALTED_CORE_CYCLES", "cycles"},
    {"CYCLES_NOT_IN_HALT", "cycles"},
    {"INST_RETIRED", "instructions"},
    {"INST_RETIRED:ANY_P", "instructions"},
    {"INSTRUCTIONS_RETIRED", "instructions"},
    {"RETIRED_INSTRUCTIONS", "instructions"},
    {"branch-instructions", "branches"},
};

static const struct {
    const char *event, *base;
    Ratio ratio;
} pairs[] = {
    {"instructions", "cycles", RATIO_IPC},
    {"cache-misses", "cache-references", RATIO_MISSES},
};

typedef struct Spelling {
    char name[64];
    bool user, kernel;
} Spelling;

static Spelling spelling_of(const char *event)
{
    Spelling spelling = {.user = true, .kernel = true};
    snprintf(spelling.name, sizeof(spelling.name), "%s", event);
    for (char *colon;
         (colon = strrchr(spelling.name, ':')) && colon[1 + strspn(colon + 1, "ukpP")] == '\0';
         *colon = '\0') {
        if (strpbrk(colon, "uk")) {
            spelling.user = strchr(colon, 'u') != NULL;
            spelling.kernel = strchr(colon, 'k') != NULL;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
        if (strcasecmp(spelling.name, synonyms[i].name) == 0)
            snprintf(spelling.name, sizeof(spelling.name), "%s", synonyms[i].generic);
    return spelling;
}

/* As LLC-load-misses is to LLC-loads, and LLC-prefetch-misses to LLC-prefetches. */
static bool is_miss_of(const char *event, const char *base)
{
    if (!text_ends_with(event, "-misses"))
        return false;
    size_t stem = strlen(event) - strlen("-misses");
    return strncasecmp(event, base, stem) == 0 &&
           (text_equal(base + stem, "s") || text_equal(base + stem, "es"));
}

Ratio ratio_between(const char *event, const char *base)
{
    Spelling above = spelling_of(event);
    Spelling below = spelling_of(base);
    if (above.user != below.user || above.kernel != below.kernel)
        return RATIO_NONE;
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        if (strcasecmp(above.name, pairs[i].event) == 0 &&
            strcasecmp(below.name, pairs[i].base) == 0)
            return pairs[i].ratio;
    return is_miss_of(above.name, below.name) ? RATIO_MISSES : RATIO_NONE;
}
