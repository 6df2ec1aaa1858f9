/* report --tree */
#pragma once

#include "cli/verbs/report/gather.h"

/* Returns 0 or -ENOMEM. */
int report_render_tree(const Report *report, const Terminal *terminal, Buffer *out);

/* The same rows as an array, or NULL without memory. */
json_t *report_tree_to_json(const Report *report);
