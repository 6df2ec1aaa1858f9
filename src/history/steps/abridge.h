/* Abridges sums (see abridged.h), which are then many times quicker to read. */
#pragma once

#include "common/profile/abridged.h"

/* For each on-CPU event. With more a query is slower, and with fewer it needs whole sums more. */
enum {
    ABRIDGED_FUNCTIONS = 2000,     /* by their cumulative weight */
    ABRIDGED_OWN_FUNCTIONS = 1500, /* and by their own */
};

typedef struct Abridger Abridger;

/* Takes the code and the counts out of sums, which must outlast it. Returns 0 or -ENOMEM. */
int abridger_new(Profile *sums, Abridger **out);
void abridger_free(Abridger *abridger);
DEFINE_CLEANUP(Abridger, abridger_free)

/*
 * Each of these puts one of the forms into the sums, in place of any other. The second keeps the
 * commonest functions, and the `wanted` ones. They return 0 or -ENOMEM.
 */
int abridger_drop_functions(Abridger *abridger);
int abridger_drop_programs(Abridger *abridger, const FunctionList *wanted);

/* Smaller sums are quick enough to read whole. */
static inline bool sums_are_worth_abridging(const Profile *sums)
{
    return profile_is_sums(sums) && sums->catalog.locations.count / 2 >= ABRIDGED_FUNCTIONS;
}

/* Returns 1 if sums without programs may lack one of these functions, 0 if not, or -ENOMEM. */
int abridged_may_lack(const Profile *sums, const FunctionList *wanted);
