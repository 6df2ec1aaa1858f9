/*
 * The ranked table of `report` and `top`. It takes profiles one by one and keeps only its rows, so
 * its memory does not grow with their number.
 */
#pragma once

#include "common/base/map.h"
#include "query/analysis/code-index.h"

typedef enum Grouping {
    BY_SYMBOL,
    BY_MODULE,
    BY_PROCESS,
    BY_THREAD,
    BY_LINE,
    BY_CGROUP,
    BY_CPU,
    BY_HOST,
    BY_PROGRAM,
} Grouping;

/* Reads `symbol`, `module` and so on. Returns 0 or -EINVAL. */
int grouping_parse(const char *text, Grouping *out);
const char *grouping_name(Grouping by);

typedef enum Relation { RELATION_NONE, RELATION_CALLERS, RELATION_CALLEES } Relation;

/*
 * A row's program, process, thread, cgroup, CPU or host. The fields that a grouping does not use
 * are 0. Where a step has merged them, `pid` or `tid` is PID_MERGED.
 */
typedef struct Group {
    uint64_t started_ns;
    StringId host, name, thread_name, cgroup;
    uint32_t pid, tid;
    int64_t cpu;
} Group;

typedef struct RankRow {
    Count own, cumulative;
    uint64_t processes;  /* how many a program, or a row of merged processes, stands for */
    uint64_t last_entry; /* so that recursion counts once */
} RankRow;

typedef struct Ranking {
    Grouping by;
    Relation relation;
    const char *function;
    StringId event, unit; /* all strings are in `code` */
    Count total;
    Count focused; /* the stacks that hold `function` */
    Count alone;   /* those in which it has no caller or no callee, as asked */

    VEC(RankRow) rows; /* beside `code.keys` or `groups` */
    CodeIndex code;
    VEC(Group) groups;
    Index group_index;
    Map processes;         /* those that BY_PROGRAM has counted */
    VEC(Count) unnamed;    /* beside `code.modules` */
    bool has_kernel_names; /* in any profile, whether those samples are ranked or not */
    bool many_hosts;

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

/* Whether the history's sums hold all that a grouping needs. */
static inline bool grouping_is_summed(Grouping by)
{
    return by == BY_SYMBOL || by == BY_MODULE || by == BY_PROGRAM || by == BY_CGROUP ||
           by == BY_HOST;
}

static inline bool ranking_is_of_code(const Ranking *ranking)
{
    return ranking->by == BY_SYMBOL || ranking->by == BY_MODULE || ranking->by == BY_LINE;
}

static inline const char *ranking_text(const Ranking *ranking, StringId id)
{
    return code_index_text(&ranking->code, id);
}

bool ranking_is_of_time(const Ranking *ranking);

/* A weight as a percentage of the ranking's total. */
double ranking_share(const Ranking *ranking, uint64_t weight);
