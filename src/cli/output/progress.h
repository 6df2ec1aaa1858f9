/* One line on standard error that rewrites itself, and only on a terminal. */
#pragma once

#include "cli/output/terminal.h"
#include "query/selection/file-list.h"

typedef struct Progress {
    Terminal terminal;
    uint64_t due_ns;
    bool shown;
} Progress;

/* Nothing shows for the first half second, so quick work stays quiet. */
Progress progress_start(void);

/* Call it as often as you like: it draws ten times a second at most. */
void progress_update(Progress *progress, const char *format, ...) PRINTF(2, 3);

/* Wipes the line, before other output and at the end. It suits CLEANUP(). */
void progress_clear(Progress *progress);

/* Shows the reading of snapshots as such a line, and names each file that is skipped. */
typedef struct ReadProgress {
    ReadObserver observer;
    Progress line;
} ReadProgress;

ReadProgress read_progress_start(void);
