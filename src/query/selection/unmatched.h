/*
 * Finds the values of a selection's filters that match nothing in the profiles that were read, and
 * the names that are nearest to them. Each value is tried alone. All zeros has no values.
 */
#pragma once

#include "query/selection/trial.h"

typedef struct Unmatched {
    VEC(FilterValue) values;
    SampleKind sample_kind;
    bool all_kinds;
    bool begun;
} Unmatched;

void unmatched_deinit(Unmatched *unmatched);

/* These return 0 or -ENOMEM. */

/* Copies the values of a selection. Later calls do nothing. */
int unmatched_begin(Unmatched *unmatched, const Selection *selection);

/* Tries the values that have not matched yet on a profile that has not been filtered. */
int unmatched_try(Unmatched *unmatched, const Profile *profile);

/* Takes the hosts whose files were not opened, as no value of --host fits their names. */
int unmatched_offer_hosts(Unmatched *unmatched, const TextList *hosts);

/* Appends a sentence for each value that was tried and matched nothing. */
int unmatched_describe(const Unmatched *unmatched, TextList *sentences);

/* Whether an event, host or label was asked for in vain, while the snapshots have others. */
bool unmatched_chooses_snapshots(const Unmatched *unmatched);

/* The name of an option that leaves nothing selected, as none of its values matched; or NULL. */
const char *unmatched_option(const Unmatched *unmatched);

/* Whether there is a filter on processes or cgroups, and every value matched something. */
bool unmatched_only_together(const Unmatched *unmatched);
