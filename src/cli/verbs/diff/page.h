/* The page of `diff --html`. */
#pragma once

#include "query/analysis/diff.h"

/* The diff must have kept its profiles. */
int diff_write_page(Diff *diff, const char *path, Error *error);
