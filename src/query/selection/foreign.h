/* What a question may ask of another program's profile. The sentences name the file. */
#pragma once

#include "query/selection/coverage.h"

/*
 * Returns -ENODATA if the profile lacks what a filter or a requirement of the selection needs, or
 * if a selected event has negative values.
 */
int foreign_check_lacks(const Selection *selection, const char *path, const Profile *profile,
                        Error *error);

/* Gives CPU time the name that the selection has for it, so that pprof and snapshots compare. */
int foreign_match_clock(const Selection *selection, Profile *profile);

/*
 * Where another program's profile is among those of a question, each must have the selected event,
 * and in one unit. Returns -ENODATA if this one does not.
 */
int foreign_check_event(const Selection *selection, const Coverage *so_far, const char *path,
                        const Profile *profile, Error *error);

/* Sets the sentence for a perf.data, with the command that converts it. Returns `code`. */
int foreign_explain_perf_data(const char *path, int code, Error *error);
