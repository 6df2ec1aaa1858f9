/* Chooses between a script's functions and its runtime's own; see scripts.h. */
#pragma once

#include "query/selection/selection.h"

/*
 * Gives the entries the stacks that are to be shown, after which several may have one key. Sums get
 * stacks of one frame. Returns 0 or -ENOMEM.
 */
int runtime_filter_apply(const Selection *selection, Profile *profile);
