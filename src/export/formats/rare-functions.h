/* Makes room in a page that the names of the innermost functions alone would fill. */
#pragma once

#include "common/profile/profile.h"

/*
 * Keeps the commonest innermost functions that take about `max_bytes` of a page. The stacks of the
 * others become NAME_THINNED alone, so several entries may then have one key. Returns 1 if there
 * were such, or 0, or -ENOMEM.
 */
int rare_functions_drop(Profile *profile, size_t max_bytes);
