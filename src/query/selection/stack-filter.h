/* The part of a filter that chooses stacks: --focus, --ignore and --module. */
#pragma once

#include "query/selection/selection.h"

typedef struct StackFilter {
    const Selection *selection;
    const Profile *profile;
    bool hides_runtime;
    VEC(uint8_t) marks; /* by location: which of the lists name a function there */
    VEC(bool) modules;  /* whether each is chosen */
} StackFilter;

typedef struct StackChoice {
    bool chosen;
    bool undecided; /* the frames that were thinned out might have decided otherwise */
} StackChoice;

/* Fills a filter that is all zeros. Returns 0 or -ENOMEM. */
int stack_filter_init(StackFilter *filter, const Selection *selection, const Profile *profile);
void stack_filter_deinit(StackFilter *filter);

/* Judges a stack as it will be shown, so a hidden function of a runtime does not count. */
StackChoice stack_filter_judge(const StackFilter *filter, const ProfileEntry *entry);
