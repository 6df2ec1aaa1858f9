/* Where the settings files put the daemon's socket and state, for when it cannot be asked. */
#pragma once

#include <limits.h>

typedef struct DaemonPaths {
    char socket[PATH_MAX];
    char state[PATH_MAX];
} DaemonPaths;

/*
 * `config` is as for syntax_load(). What is not set keeps its default, and so does what is set only
 * after a file that this user cannot read, or a mistake that would stop the daemon too.
 */
void daemon_paths_read(const char *config, DaemonPaths *out);
