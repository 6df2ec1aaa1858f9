/* Cuts a profile down to what a selection asks for. */
#pragma once

#include "query/selection/selection.h"

typedef struct FilterCounts {
    uint64_t estimated, estimated_in_steps, idle, idle_weight, undecided; /* as in Coverage */
} FilterCounts;

typedef enum FilterResult {
    FILTER_NOTHING, /* none of its sources is selected, and the profile is unchanged */
    FILTER_SELECTED,
    FILTER_NO_EVENT, /* sources are left, but they did not sample what was asked for */
} FilterResult;

/*
 * Works in place, keeps the sums whole, gives each entry its `missed` weight, and adds to `counts`.
 * Nothing may be added to the profile afterwards. Returns a FilterResult or -ENOMEM.
 */
int filter_apply(const Selection *selection, Profile *profile, FilterCounts *counts);
