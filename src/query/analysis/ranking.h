/*
 * The ranked table of `report` and `top`. It takes profiles one by one and keeps only its rows, so
 * its memory does not grow with their number.
 */
#pragma once

#include <jansson.h>

#include "cli/output/table.h"
#include "common/profile/profile.h"

typedef enum Grouping {
    BY_SYMBOL,
    BY_MODULE,
    BY_PROCESS,
    BY_THREAD,
    BY_LINE,
    BY_CGROUP,
    BY_CPU,
    BY_HOST,
} Grouping;

/* Reads `symbol`, `module` and so on. Returns 0 or -EINVAL. */
int grouping_parse(const char *text, Grouping *out);
const char *grouping_name(Grouping by);

typedef struct Ranking Ranking;

/* Counts the event of this name or, for NULL, the first that it meets. Returns 0 or -ENOMEM. */
int ranking_new(Grouping by, const char *event, Ranking **out);
void ranking_free(Ranking *ranking);
DEFINE_CLEANUP(Ranking, ranking_free)

typedef enum Relation { RELATION_NONE, RELATION_CALLERS, RELATION_CALLEES } Relation;

/* Before any profile is added, narrows BY_SYMBOL or BY_LINE to a function's direct neighbours. */
void ranking_focus(Ranking *ranking, Relation relation, const char *function);

int ranking_add(Ranking *ranking, const Profile *profile);

typedef struct RankingView {
    size_t limit;         /* of rows; 0 for all */
    bool cumulative;      /* sorts by the cumulative share, not by the own one */
    uint64_t duration_ns; /* the time that was sampled, which turns CPU seconds into cores */
} RankingView;

/* Gives an empty table its columns and rows, the largest first. Returns 0 or -ENOMEM. */
int ranking_to_table(const Ranking *ranking, const RankingView *view, Table *table);

/* The same rows as an array, or NULL without memory. */
json_t *ranking_to_json(const Ranking *ranking, const RankingView *view);
