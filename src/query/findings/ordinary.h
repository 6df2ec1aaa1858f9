/* Takes out the episodes that are real changes, but part of any machine's life, or found twice. */
#pragma once

#include "query/findings/episode.h"

/* It also sets `is_newcomer`, and leaves those that stay in order of their start. */
void episodes_drop_ordinary(const SeriesSet *set, EpisodeList *episodes);
