/*
 * The ranked table of `report` and `top`. It takes profiles one by one and keeps only its rows, so
 * its memory does not grow with their number.
 */
#pragma once

#include "common/base/map.h"
#include "query/analysis/group.h"
#include "query/analysis/main-wait.h"
#include "query/selection/function-match.h"

typedef enum Relation { RELATION_NONE, RELATION_CALLERS, RELATION_CALLEES } Relation;

typedef struct RankRow {
    Count own, cumulative;
    uint64_t processes;       /* how many the row stands for, where that is not plain */
    uint64_t last_entry;      /* so that recursion counts once */
    StringId user, arguments; /* of a process or a thread: the last that were known */
} RankRow;

typedef struct Ranking {
    Grouping by;
    Relation relation;
    const char *function;
    bool is_pattern;      /* set it after ranking_focus(), which takes an exact name */
    StringId event, unit; /* all strings are in `code` */
    SampleKind kind;
    bool is_not_cpu; /* see ProfileEvent */
    Lacks lacks;     /* of any profile */
    Count total;
    Count focused; /* the stacks that hold `function` */
    Count alone;   /* those in which it has no caller or no callee, as asked */

    VEC(RankRow) rows; /* beside `code.keys` or `groups` */
    CodeIndex code;
    Groups groups;
    MainWaits waits;       /* of the rows' own time */
    Map processes;         /* those that have been counted */
    VEC(Count) unnamed;    /* beside `code.modules` */
    bool has_kernel_names; /* in any profile, whether those samples are ranked or not */

    uint64_t entries;   /* how many were added */
    U32Vec keys;        /* of the stack that is being added */
    VEC(bool) in_focus; /* beside `code.keys` */
} Ranking;

/* Counts the event of this name or, for NULL, the first that it meets. Returns 0 or -ENOMEM. */
int ranking_new(Grouping by, const char *event, Ranking **out);
void ranking_free(Ranking *ranking);
DEFINE_CLEANUP(Ranking, ranking_free)

/* Before any profile is added, narrows BY_SYMBOL or BY_LINE to a function's direct neighbours. */
void ranking_focus(Ranking *ranking, Relation relation, const char *function);

int ranking_add(Ranking *ranking, const Profile *profile);

/*
 * Fills an empty `out` with the positions of the `limit` largest rows, or of all for 0, by their
 * own or their cumulative weight. Returns 0 or -ENOMEM.
 */
int ranking_sort(const Ranking *ranking, bool cumulative, size_t limit, U32Vec *out);

enum { UNNAMED_MODULES_MAX = 3 }; /* few, as the advice for each searches the package lists */

typedef struct UnnamedModules {
    uint32_t modules[UNNAMED_MODULES_MAX + 1]; /* the last is room for sorting */
    size_t count;
} UnnamedModules;

/* The modules with the most samples that have no name, the largest first. */
UnnamedModules ranking_unnamed_modules(const Ranking *ranking);

static inline bool ranking_is_of_code(const Ranking *ranking)
{
    return grouping_is_of_code(ranking->by);
}

static inline const char *ranking_text(const Ranking *ranking, StringId id)
{
    return code_index_text(&ranking->code, id);
}

bool ranking_is_of_time(const Ranking *ranking);

/* A weight as a percentage of the ranking's total. */
double ranking_share(const Ranking *ranking, uint64_t weight);
