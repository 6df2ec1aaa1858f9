/* Whether the functions and modules that a user has named imply --native. */
#pragma once

#include "query/selection/selection.h"

/* Adds where a catalog has the selection's `focus`, `ignore` and `functions`. */
void named_functions_find(const Selection *selection, const Catalog *catalog,
                          NamedFunctions *named);

/* A script's `main` is meant rather than its interpreter's. */
static inline bool named_functions_imply_native(NamedFunctions named)
{
    return (named.of_runtime & ~named.of_script) != 0;
}

/* Whether a runtime's own functions are to be hidden in a profile with this catalog. */
bool selection_hides_runtime(const Selection *selection, const Catalog *catalog);
