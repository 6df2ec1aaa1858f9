/* The modules in which a ranking's samples have no names, and how to mend that. */
#pragma once

#include "query/analysis/ranking.h"

/* Both give the few that matter most. */
void unnamed_describe(const Ranking *ranking, Buffer *out);
json_t *unnamed_to_json(const Ranking *ranking);
