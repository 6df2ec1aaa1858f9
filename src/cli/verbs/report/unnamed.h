/* The modules of a report that have samples without names, and what to do about each. */
#pragma once

#include "cli/output/json.h"
#include "query/analysis/ranking.h"

/* With `under_way`, some samples are so new that their names may yet come. */
void unnamed_describe(const Ranking *ranking, bool under_way, Buffer *out);
json_t *unnamed_to_json(const Ranking *ranking, bool under_way);
