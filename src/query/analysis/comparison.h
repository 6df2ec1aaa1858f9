/*
 * The samples of two sides, by function and by call path. A function is a name in a module,
 * whatever its build. A path is a node in the tree of calls, from a root down, and knows names
 * alone.
 *
 * A module may be renamed between the sides, and a function may move. So where a name is in one
 * module only before and in another only after, the two are judged as one function. So are all the
 * modules that have a name, if both sides have it but none of the modules has it on both.
 */
#pragma once

#include "query/analysis/code-index.h"
#include "query/analysis/rate.h"

/* About 55 MB. A path that comes later counts only towards its longest start that is known. */
enum { CALL_PATHS_MAX = 250000 };

#define NO_PARENT UINT32_MAX

typedef struct Measures {
    Measure own[SIDES], cumulative[SIDES];
} Measures;

typedef struct ComparedFunction {
    Measures measures;
    uint64_t last_entry;
} ComparedFunction;

typedef struct CallPath {
    uint32_t parent; /* it comes before its children */
    StringId name;
    Measures measures;
} CallPath;

typedef struct Comparison {
    CodeIndex code;
    VEC(ComparedFunction) functions; /* beside `code.units` */
    VEC(ComparedFunction) names;     /* the namesakes of all modules together */
    U32Vec name_positions;           /* in `names`, by string id; plus one */
    VEC(CallPath) paths;
    Index path_index;
    Measure total[SIDES];
    Batches batches[SIDES];
    uint64_t entries;
    U32Vec units;
} Comparison;

#define COMPARISON_EMPTY ((Comparison){.code.grain = GRAIN_NAME})

void comparison_deinit(Comparison *comparison);

/* Adds a profile of one event to a side's open batch. Returns 0 or -ENOMEM. */
int comparison_add(Comparison *comparison, Side side, const Profile *profile);

typedef struct Verdict {
    uint32_t subject; /* a path, or the first of a function's units in `Verdicts.units` */
    uint32_t unit_count;
    Change own, cumulative;
} Verdict;

typedef VEC(Verdict) VerdictList;

typedef struct Verdicts {
    NoiseModel model;
    Change total;
    VerdictList functions; /* all: real changes of the own rate, then cumulative ones, then noise */
    VerdictList paths;     /* those with a real change that their callees do not explain */
    U32Vec units;          /* of each function, those of the side after come first */
} Verdicts;

void verdicts_deinit(Verdicts *verdicts);

/* Within each kind, rises come before falls, and the largest first. Returns 0 or -ENOMEM. */
int comparison_judge(const Comparison *comparison, Verdicts *verdicts);

/* One of the `unit_count` units that a function's verdict is about. All have one name. */
const CodeUnit *verdict_unit(const Comparison *comparison, const Verdicts *verdicts,
                             const Verdict *verdict, size_t position);

static inline bool verdict_is_real(const Verdict *verdict)
{
    return verdict->own.real || verdict->cumulative.real;
}
