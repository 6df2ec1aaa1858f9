/* Warnings on standard error about filters that match nothing. */
#pragma once

#include "query/selection/coverage.h"

/* Names each value that matched nothing. `prefix` starts each warning. */
void unmatched_warn(const Unmatched *unmatched, const char *prefix);

/* The same for a selection that was read, even in vain. It also explains an empty answer. */
void unmatched_warn_of_read(const Coverage *coverage, const char *prefix);

/* Says what the filters could not judge in the history's steps. The last function does so too. */
void unmatched_warn_of_steps(const Coverage *coverage, const char *prefix);
