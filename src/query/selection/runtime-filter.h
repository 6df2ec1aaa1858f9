/* Chooses between a script's functions and its runtime's own; see scripts.h. */
#pragma once

#include "query/selection/selection.h"

/* Which kinds of function in a catalog are called by one of `Selection.functions`. */
typedef struct NamedFunctions {
    bool of_script, of_runtime;
} NamedFunctions;

NamedFunctions runtime_filter_find_named(const Selection *selection, const Catalog *catalog);

/*
 * Gives the entries the stacks that are to be shown, after which several may have one key. Sums get
 * stacks of one frame. Returns 0 or -ENOMEM.
 */
int runtime_filter_apply(const Selection *selection, Profile *profile);

/* A script's `main` is meant rather than its interpreter's. */
static inline bool named_functions_imply_native(NamedFunctions named)
{
    return named.of_runtime && !named.of_script;
}
