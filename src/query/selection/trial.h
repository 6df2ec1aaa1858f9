/* Tries one value of a filter on a profile, and gathers the names that may have been meant. */
#pragma once

#include "common/base/map.h"
#include "query/selection/selection.h"

enum { EXAMPLES_SHOWN = 8 };

typedef struct FilterKind FilterKind;

typedef struct FilterValue {
    const FilterKind *kind;
    char *text;
    bool tried, matched;
    bool maybe_merged; /* it is a pid, and a step has processes without theirs */
    Nearest nearest;
    TextList examples; /* the first names that were met, to offer if none is near */
    Map offered;       /* the hashes of the functions' names that were offered */
} FilterValue;

/* What ran, if CPU time is asked about; else what ran or waited; with `all_kinds`, all there is. */
typedef struct Candidates {
    VEC(bool) processes, threads; /* by position */
    VEC(bool) strings;            /* whether each is among `cgroups` */
    U32Vec cgroups;
} Candidates;

/* One value on one profile. `alone` is a selection that holds nothing but that value. */
typedef struct Trial {
    FilterValue *value;
    const Profile *profile;
    const Candidates *candidates;
    Selection alone;
} Trial;

struct FilterKind {
    const char *option;
    int (*try)(Trial *trial);
    bool of_samples; /* it selects within a snapshot, not among snapshots */
};

typedef struct FilterKinds {
    FilterKind event, host, label, comm, cgroup, unit, pid, user, tid, thread, focus, ignore,
        module;
} FilterKinds;

extern const FilterKinds filter_kinds;

/* Offers a host whose files were not read. The trial needs only its value. 0 or -ENOMEM. */
int trial_offer_host(Trial *trial, const char *host);
