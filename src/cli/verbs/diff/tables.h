/* The tables of what changed. */
#pragma once

#include "cli/verbs/diff/rows.h"

/* Appends those of the functions or groups, and of the call paths. Returns 0 or -ENOMEM. */
int diff_render_tables(const DiffView *view, const Terminal *terminal, Buffer *out);
