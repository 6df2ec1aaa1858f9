/*
 * The samples of two sides, by function and by call path. Functions match by name, whatever their
 * build. A path is a node in the tree of calls, from a root down.
 */
#pragma once

#include "cli/query/code-index.h"
#include "cli/query/diff/measure.h"

/* About 55 MB. A path that comes later counts only towards its longest start that is known. */
enum { CALL_PATHS_MAX = 250000 };

#define NO_PARENT UINT32_MAX

typedef struct Measures {
    Measure own[SIDES], cumulative[SIDES];
} Measures;

typedef struct ComparedFunction {
    Measures measures;
    uint64_t last_tally;
} ComparedFunction;

typedef struct CallPath {
    uint32_t parent, function; /* a parent comes before its children */
    Measures measures;
} CallPath;

typedef struct Comparison {
    CodeIndex code;
    VEC(ComparedFunction) functions; /* beside `code.units` */
    VEC(CallPath) paths;
    Index path_index;
    Measure total[SIDES];
    Batches batches[SIDES];
    uint64_t tallies;
    U32Vec units;
} Comparison;

#define COMPARISON_EMPTY ((Comparison){.code.grain = GRAIN_NAME})

void comparison_deinit(Comparison *comparison);

/* Adds a profile of one event to a side's open batch. Returns 0 or -ENOMEM. */
int comparison_add(Comparison *comparison, Side side, const Profile *profile);

typedef struct Verdict {
    uint32_t subject; /* a function or a path */
    Change own, cumulative;
} Verdict;

typedef VEC(Verdict) VerdictList;

typedef struct Verdicts {
    NoiseModel model;
    Change total;
    VerdictList
        functions; /* all: those whose own rate really changed, then the cumulative, then noise */
    VerdictList paths; /* those with a real change that their callees do not explain */
} Verdicts;

void verdicts_deinit(Verdicts *verdicts);

/* Within each kind, rises come before falls, and the largest first. Returns 0 or -ENOMEM. */
int comparison_judge(const Comparison *comparison, Verdicts *verdicts);

static inline bool verdict_is_real(const Verdict *verdict)
{
    return verdict->own.real || verdict->cumulative.real;
}
