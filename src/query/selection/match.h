/* Whether a selection's names take in a source, an event or a process. Times play no part. */
#pragma once

#include "query/selection/selection.h"

bool match_source(const Selection *selection, const Profile *profile, uint32_t source);
bool match_event(const Selection *selection, const char *name);
bool match_process(const Selection *selection, const Profile *profile, const Process *process);
