/*
 * Checks a document's sums. Each count that it states must equal the sum of the stacks that lie
 * under it; if all do, every level equals the sum of its children. All zeros is an empty
 * StatedSums.
 */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

typedef enum SumLevel {
    SUM_PROFILE,
    SUM_SYMBOL_DATA, /* symbol */
    SUM_LINE,        /* symbol, file, line */
    SUM_TICK,        /* location */
    SUM_PROCESS,     /* process, 0, cgroup */
    SUM_THREAD,      /* thread, 0, cgroup */
    SUM_MODULE,      /* thread, module, cgroup */
    SUM_SYMBOL,      /* thread, symbol, cgroup */
} SumLevel;

/* The element that a count belongs to. */
typedef struct SumScope {
    SumLevel level;
    uint32_t of[3]; /* as listed above, then zeros */
} SumScope;

typedef struct SumKey {
    SumScope scope;
    uint32_t event;
    int32_t cpu;
} SumKey;

/* What a Count element says. */
typedef struct StatedSum {
    SumKey key;
    Count count;
    int line; /* in the document */
} StatedSum;

typedef struct Sum {
    SumKey key;
    Count stated, of_stacks;
    int line; /* 0 if no Count stated it */
} Sum;

typedef struct StatedSums {
    VEC(Sum) list;
    Index index;
} StatedSums;

void stated_sums_deinit(StatedSums *sums);

/* Returns 0 or -ENOMEM. */
int stated_sums_add(StatedSums *sums, const StatedSum *stated);

/* These return 0, -ENOMEM, or -EBADMSG with a message about the first sum that is wrong. */
int stated_sums_check(StatedSums *sums, const Profile *profile, Error *error);

/* Checks that each event has as many samples on its CPUs as in its stacks. */
int stated_sums_check_cpus(const Profile *profile, Error *error);
