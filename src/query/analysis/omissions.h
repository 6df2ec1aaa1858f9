/*
 * Proves that the first rows of a ranking by symbol are exact, though it was made of abridged sums
 * (see abridged.h), or else finds what must be read for them to be.
 *
 * A row may lack at most its module's bounds in the sums that did not keep it. So the first rows
 * are exact if they lack nothing, and no other function could reach them with all that it may lack.
 */
#pragma once

#include "common/profile/abridged.h"
#include "query/analysis/ranking.h"

/* Bounds, added up over the sums that cut a module; for a function, only over those that kept it.
 */
typedef struct Omission {
    uint64_t hash;
    Count bound;
    size_t last_profile;
} Omission;

/* All zeros is empty. */
typedef struct Omissions {
    VEC(Omission) list;
    Index index;
    Count largest; /* of the bounds of any one module */
    size_t profiles;
} Omissions;

void omissions_deinit(Omissions *omissions);

/* Takes each profile that the ranking takes. Returns 0 or -ENOMEM. */
int omissions_add(Omissions *omissions, const Profile *profile);

typedef enum Verdict {
    VERDICT_EXACT,
    VERDICT_NEEDS_FUNCTIONS, /* those that were added to the list */
    VERDICT_NEEDS_ALL,       /* as one that was never met might be among the first */
} Verdict;

/*
 * Judges the rows that ranking_sort() gives. `whole` lists the functions that are known to have
 * been left out nowhere. Returns a Verdict or -ENOMEM.
 */
int omissions_judge(const Omissions *omissions, const Ranking *ranking, bool cumulative,
                    size_t limit, FunctionList *whole);
