/* What a process was at one instant, as /proc or the exec hook saw it. */
#pragma once

#include "common/base/buffer.h"
#include "daemon/processes/cgroups.h"

typedef enum ReadingKind { READING_OF_PROC, READING_AT_EXEC, READING_AT_EXIT } ReadingKind;

typedef struct ProcessReading {
    ReadingKind kind;
    uint64_t time_ns; /* monotonic */
    pid_t pid;
    uid_t uid;         /* the effective one */
    bool has_our_root; /* and so is in no container or chroot */
    Buffer arguments;  /* each ends in a NUL, unless it was cut; empty if not known */

    /* From the hook. */
    char name[16];
    bool is_set_id; /* the exec may have changed the user */

    /* From /proc. */
    pid_t parent_pid;
    CgroupReading *cgroup; /* or NULL */
} ProcessReading;

void process_reading_deinit(ProcessReading *reading);

/*
 * Reads /proc for `reading->pid`, with up to `argument_bytes` of its arguments, and leaves
 * `time_ns` to the caller. It can block without limit, as the arguments lie in the process's
 * memory.
 */
int process_reading_take(ProcessReading *reading, size_t argument_bytes, bool with_cgroup);
