/* Searches every series for episodes, on each grid that the host's time allows. */
#pragma once

#include "query/findings/episode.h"
#include "query/findings/grid.h"

/* Appends them in no order. One episode may be found on several grids. Returns 0 or -ENOMEM. */
int search_episodes(const SeriesSet *set, Scope scope, EpisodeList *out);
