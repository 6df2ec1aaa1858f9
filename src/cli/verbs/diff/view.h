/* What `diff` found, as text or JSON. */
#pragma once

#include "query/analysis/diff.h"

typedef struct DiffView {
    const Diff *diff;
    size_t limit; /* of rows; 0 for all */
    bool with_noise;
} DiffView;

/* Both return 0 or -ENOMEM. */
int diff_print_text(const DiffView *view);
int diff_print_json(const DiffView *view);
