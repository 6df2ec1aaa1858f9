/* The functions that a pprof file's `drop_frames` and `keep_frames` take out of its stacks. */
#pragma once

#include <regex.h>

#include "export/readers/pprof-file.h"

typedef struct FramePattern {
    regex_t compiled;
    bool is_set;
} FramePattern;

typedef struct PprofPruning {
    FramePattern drop, keep;
} PprofPruning;

/* Starts from all zeros. Returns -EBADMSG for a pattern of a kind that is not supported. */
int pprof_pruning_init(PprofPruning *pruning, PprofFile *file);
void pprof_pruning_deinit(PprofPruning *pruning);

/* Whether a function is dropped, with all that it calls. Returns 0, 1 or -ENOMEM. */
int pprof_pruning_drops(const PprofPruning *pruning, const char *name);
