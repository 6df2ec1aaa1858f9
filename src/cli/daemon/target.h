/*
 * What `record` and `stat` measure, and for how long. The order is target_prepare(), connect and
 * set up the counters, target_start(), target_wait() until it is over, collect the results,
 * target_exit_status().
 */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

typedef struct Target {
    /* The caller sets these. */
    char **command;       /* ends with NULL; or NULL for none */
    pid_t pid;            /* a running process, or 0; with a command, its pid once prepared */
    uint64_t duration_ns; /* 0 for no limit */
    bool keyboard;        /* a key on standard input cuts target_wait() short */
    int wake_fd;          /* so does input here; or -1 */

    uint64_t started_ns; /* monotonic */
    int signal_fd, pid_fd, start_fd;
    int failed_status; /* of a command that could not be run */
    bool child, interrupted, expired;
} Target;

#define TARGET_EMPTY ((Target){.wake_fd = -1, .signal_fd = -1, .pid_fd = -1, .start_fd = -1})

/* Ends a command that still runs or was never started. */
void target_deinit(Target *target);

/*
 * Forks the command, and holds it before its exec. From here on SIGINT, SIGTERM and SIGHUP end the
 * measurement and not this program. Call it before opening anything that the command must not hold.
 */
int target_prepare(Target *target, Error *error);

#define TARGET_SET_ID_CAUSE                                                                        \
    "the kernel detaches a process's events when it runs a program that is set-user-ID, set-group-ID or unreadable, or has file capabilities"

/* Whether the command itself is such a program, for this user. */
bool target_is_set_id(const Target *target);

/* Lets the command exec, and starts the duration. */
int target_start(Target *target, Error *error);

/*
 * Returns 1 once the process has ended, the duration has passed or a signal has come, and 0 at
 * `until_ns`, a monotonic time or UINT64_MAX. `daemon_fd` hanging up is -ECONNRESET.
 */
int target_wait(Target *target, int daemon_fd, uint64_t until_ns, Error *error);

/*
 * Ends a command that still runs, and returns the status to exit with: `own_status` if the
 * measurement failed, else the command's as a shell gives it, or 0 if there is none or the duration
 * or a signal ended it.
 */
int target_exit_status(Target *target, int own_status);
