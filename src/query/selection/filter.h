/* Cuts a profile down to what a selection asks for. */
#pragma once

#include "query/selection/selection.h"

typedef struct FilterCounts {
    uint64_t estimated, idle; /* as in Coverage */
} FilterCounts;

/*
 * Works in place, keeps the sums whole, and adds to `counts`. Nothing may be added to the profile
 * afterwards. Returns 1, or 0 if none of its sources and events is selected, or -ENOMEM.
 */
int filter_apply(const Selection *selection, Profile *profile, FilterCounts *counts);
