/* Whether the functions that a user has named imply --native. */
#pragma once

#include "query/selection/selection.h"

/* Which kinds of function in a catalog are called by one of `Selection.functions`. */
typedef struct NamedFunctions {
    bool of_script, of_runtime;
} NamedFunctions;

NamedFunctions named_functions_find(const Selection *selection, const Catalog *catalog);

/* A script's `main` is meant rather than its interpreter's. */
static inline bool named_functions_imply_native(NamedFunctions named)
{
    return named.of_runtime && !named.of_script;
}
