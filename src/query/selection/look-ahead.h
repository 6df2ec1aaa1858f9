/* Settles what the names of functions mean, so that they mean the same in every profile. */
#pragma once

#include "query/selection/selection.h"

/*
 * Where it matters, reads the catalogs of `scope`, which may be the selection itself. It takes the
 * exact names off `selection->patterns`, and adds to `selection->named`. A pipe is not read, and
 * what is unreadable is left for the real reading to report. Returns 0 or -ENOMEM.
 */
int selection_look_ahead(Selection *selection, const Selection *scope);
