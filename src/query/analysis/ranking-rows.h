/* What a Ranking holds: shared by the file that fills it and those that show it. */
#pragma once

#include "query/analysis/code-index.h"
#include "query/analysis/ranking.h"

/* What a row stands for in the groupings that are not of code. Fields that play no part are 0. */
typedef struct Owner {
    uint64_t started_ns;
    StringId host, name, thread_name, cgroup;
    uint32_t pid, tid;
    int64_t cpu;
} Owner;

typedef struct RankRow {
    Count own, cumulative;
    uint64_t last_entry; /* so that recursion counts once */
} RankRow;

struct Ranking {
    Grouping by;
    Relation relation;
    const char *function;
    StringId event, unit; /* all strings are in `code` */
    Count total;
    Count focused; /* the stacks that hold `function` */
    Count alone;   /* those of them in which it has no such neighbour */

    VEC(RankRow) rows; /* beside `code.units` or `owners` */
    CodeIndex code;
    VEC(Owner) owners;
    Index owner_index;
    VEC(Count) unnamed; /* beside `code.modules` */
    bool many_hosts;

    uint64_t entries;
    U32Vec units;
    VEC(bool) in_focus; /* beside `code.units` */
};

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

/* NULL without memory. */
json_t *ranking_count_to_json(const Ranking *ranking, const RankingView *view, Count count);
