/* A ranking's rows as a table or as JSON, for `report` and `top`. */
#pragma once

#include "cli/output/json.h"
#include "cli/output/table.h"
#include "query/analysis/ranking.h"
#include "query/selection/coverage.h"

typedef struct RankingView {
    size_t limit;             /* of rows; 0 for all */
    bool cumulative;          /* sorts by the cumulative share, not by the own one */
    uint64_t duration_ns;     /* the time that was sampled, which gives cores or threads */
    const Coverage *coverage; /* if set, a row of one host has that host's time instead */
} RankingView;

/* Gives an empty table its columns and rows, the largest first. Returns 0 or -ENOMEM. */
int ranking_to_table(const Ranking *ranking, const RankingView *view, Table *table);

/* The title of the column of seconds, events or whatever else the weights are. */
const char *ranking_amount_title(const Ranking *ranking);

/* The same rows as an array, or NULL without memory. */
json_t *ranking_to_json(const Ranking *ranking, const RankingView *view);

/* One count as an object, or NULL without memory. */
json_t *ranking_count_to_json(const Ranking *ranking, const RankingView *view, Count count);

/* The keys that name a function, line or module, as an object, or NULL without memory. */
json_t *ranking_code_to_json(const Ranking *ranking, const CodeKey *key);

/* Appends a few words that name a row. */
void ranking_describe_row(const Ranking *ranking, uint32_t position, Buffer *out);
