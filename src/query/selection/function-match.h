/*
 * Finds functions by what people type. That is the linkage name, or the name, from which they may
 * leave out the parameters, the return type and a clone's mark. They may also leave out all of its
 * template arguments, ABI tags and anonymous namespaces.
 */
#pragma once

#include "common/base/nearest.h"
#include "common/profile/frames.h"

/*
 * In a pattern, `*` stands for any text and `?` for one character. It sees a function's parameters
 * and return type only if it holds a parenthesis or a space itself.
 */
typedef struct WantedFunction {
    const char *text;
    bool is_pattern;
} WantedFunction;

static inline bool function_may_be_pattern(const char *text)
{
    return strpbrk(text, "*?") != NULL;
}

bool function_matches(WantedFunction wanted, const char *name, const char *linkage_name);
bool frame_matches(WantedFunction wanted, const Catalog *catalog, const Frame *frame);

/* These look at inlined functions too. */
bool location_has_function(const Catalog *catalog, uint32_t location, WantedFunction wanted);
bool catalog_has_function(const Catalog *catalog, WantedFunction wanted);

/* An exact name wins: `operator*` is no pattern where a function is called so. */
WantedFunction function_prefer_exact(WantedFunction wanted, const Catalog *catalog);

/* Offers a function as what may have been meant, in each of its spellings. 0 or -ENOMEM. */
int function_offer(Nearest *nearest, const char *name, const char *linkage_name);
