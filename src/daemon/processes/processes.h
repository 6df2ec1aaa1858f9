/*
 * The machine's processes and their mappings, as of the last change applied. It takes decoded
 * records, in order, and makes no system call. Times are monotonic.
 *
 * A fork copies the maps, an exec starts a new Program, and a program lasts until its last thread
 * has ended. What is known of a program is trusted if it goes back to an exec or a scan of /proc
 * (scan.h) that came after the last lost record. Where memory runs out, the table forgets, and
 * never keeps what is outdated.
 */
#pragma once

#include "daemon/processes/maps.h"
#include "daemon/rings/record.h"

enum { TASK_NAME_BYTES = 64 }; /* /proc gives kernel threads longer names than records do */

/* The revision last written to the spool, and the window it went into. */
typedef struct SpooledRevision {
    uint64_t window;
    uint32_t revision;
} SpooledRevision;

typedef struct Task {
    uint64_t id; /* never used again */
    pid_t tid;
    char name[TASK_NAME_BYTES];
    uint32_t revision; /* rises with each new name */
    uint64_t born_ns, named_ns, ended_ns;
    SpooledRevision spooled;
} Task;

/* One program in one pid. */
typedef struct Program {
    uint64_t id; /* never used again */
    unsigned references;
    pid_t pid, parent_pid;
    char name[TASK_NAME_BYTES];
    char *exe, *cgroup; /* NULL if not known */
    uint64_t cgroup_id;
    uint32_t revision;   /* rises when one of the above changes */
    uint64_t started_ns; /* since 1970: its fork or exec */

    Maps *maps;
    File *jit;
    Map tasks; /* by tid; those that have just ended too */
    unsigned live_tasks;

    uint64_t born_ns, trusted_ns, ended_ns;
    bool awaits_exe; /* the first file that an exec maps is the program */

    /* Earlier samples may be of another program that lay at the same fixed addresses. */
    uint64_t fixed_from_ns;

    SpooledRevision spooled;
    uint32_t filtered_revision;
    bool excluded;
} Program;

/* Set `files.max_bytes`, and leave the rest zero. */
typedef struct Processes {
    Files files;
    Map programs; /* by pid */
    File *vdso;
    File *kernel;
    Maps *kernel_code;
    uint64_t last_id;
    uint64_t stale_ns; /* when records were last lost */
    uint64_t epoch_ns; /* what turns a monotonic time into one since 1970 */
    size_t bytes;
} Processes;

void processes_deinit(Processes *processes);
size_t processes_bytes(const Processes *processes);

/* Takes forks, execs, renames, exits, mappings and kernel code. */
void processes_apply(Processes *processes, const SidebandRecord *record);

/* Records up to `time_ns` may have been lost. */
void processes_mark_stale(Processes *processes, uint64_t time_ns);

/*
 * Frees the tasks and images that ended a while ago, and renews the kernel's File if it is stale.
 */
void processes_sweep(Processes *processes);

/* Starts a new version of the kernel, after its modules changed. */
void processes_renew_kernel(Processes *processes);

static inline Program *processes_find(const Processes *processes, pid_t pid)
{
    return map_get(&processes->programs, (uint32_t)pid);
}

/* These add an entry if there is none, which starts out stale. They return NULL without memory. */
Program *processes_get(Processes *processes, pid_t pid);
Task *processes_get_task(Processes *processes, Program *program, pid_t tid);

/* Puts a new program, with no task and no mapping, in the place of any other in `pid`. */
Program *processes_start(Processes *processes, pid_t pid, uint64_t time_ns);

void processes_unref(Processes *processes, Program *program);
void processes_end_task(Processes *processes, Program *program, Task *task, uint64_t time_ns);

static inline bool processes_trusts(const Processes *processes, const Program *program)
{
    /* Pid 0 is the idle task or one in another namespace, and -1 is a task that is exiting. */
    return program->trusted_ns > processes->stale_ns || program->pid <= 0;
}

/* Takes a SIDEBAND_MMAP, into `maps`. */
void processes_map(Processes *processes, Maps **maps, const SidebandRecord *record);

void program_rename_task(Program *program, Task *task, const char *name, uint64_t time_ns);

/* Replaces `exe` or `cgroup`, which `field` points to. `text` may be NULL. */
void program_set_text(Program *program, char **field, const char *text, size_t length);

/* The same, but NULL leaves what is known. */
void program_learn_text(Program *program, char **field, const char *text);
