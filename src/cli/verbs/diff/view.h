/* What `diff` found, as text or JSON. */
#pragma once

#include "cli/verbs/diff/rows.h"

/* Both return 0 or -ENOMEM. */
int diff_print_text(const DiffView *view);
int diff_print_json(const DiffView *view);
