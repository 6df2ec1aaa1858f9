/* What `diff` was asked: shared by the file that reads its arguments and the one that answers. */
#pragma once

#include "cli/verbs/diff/view.h"
#include "query/selection/selection.h"

enum { EXIT_REGRESSED = 3 };

/* A file or folder or, if `path` is NULL, a span of the selection's snapshots. */
typedef struct Run {
    char *path;
    Span span;
    double work;
} Run;

typedef VEC(Run) RunList;

typedef struct DiffRequest {
    Selection selection;
    RunList runs[SIDES];
    DiffView view; /* with what the options set */
    const char *html_path;
    bool json;
} DiffRequest;

/* Compares, prints, and returns the exit status. */
int diff_answer(const DiffRequest *request);
