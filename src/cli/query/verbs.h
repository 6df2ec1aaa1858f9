/* The verbs of this folder. */
#pragma once

#include "cli/query/coverage.h"
#include "cli/verb.h"
#include "common/base/error.h"

extern const Verb report_verb, annotate_verb, diff_verb, snapshots_verb, validate_verb;

/* Prints the failure, if `code` is one, and returns the exit status. `coverage` may be NULL. */
int query_exit_status(int code, const Error *error, const Coverage *coverage);

/* Reads the value of `--limit`, and returns an exit status. */
int query_take_limit(char **argv, size_t *out);
