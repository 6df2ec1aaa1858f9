/*
 * The process table: the machine's processes, threads and mappings, as of the last side-band record
 * applied. Records must come in time order. Nothing here blocks. Times are monotonic.
 *
 * A fork shares the parent's maps, an exec starts a new ProcessImage, and an image lasts until its
 * last thread has ended. An image is current if it goes back to an exec or a scan of /proc
 * (proc-scan.h) that came after the last lost record. Otherwise it is stale, and its mappings may
 * be wrong. When memory runs out the table drops entries, and never keeps an outdated one.
 */
#pragma once

#include "common/runtime/walk-plan.h"
#include "daemon/processes/cgroups.h"
#include "daemon/processes/lineage.h"
#include "daemon/processes/maps.h"
#include "daemon/processes/pinned-jit.h"
#include "daemon/rings/record.h"

enum { TASK_NAME_BYTES = 64 }; /* /proc gives kernel threads longer names than records do */

/* The revision last written to the spool, and the window it went into. */
typedef struct SpooledRevision {
    uint64_t window;
    uint32_t revision;
    uint32_t cgroup; /* the number of the cgroup that went with it */
} SpooledRevision;

/* What /proc has said of a thread's cgroup; see cgroup-tracker.h. */
typedef struct TaskCgroup {
    CgroupReading *latest, *before_move; /* or NULL */
    uint64_t moved_ns;                   /* the first reading after the move */
    uint64_t requested_ns;
    bool has_failed; /* the last attempt to read it */
} TaskCgroup;

typedef struct Task {
    uint64_t id; /* never used again */
    pid_t tid;
    char name[TASK_NAME_BYTES];
    uint32_t revision; /* rises with each new name */
    uint64_t born_ns, named_ns, ended_ns;
    TaskCgroup cgroup;
    bool excluded; /* its last sample was */
    SpooledRevision spooled;
} Task;

/*
 * What a process's stacks have shown of its JIT. In both runtimes, every caller has a frame
 * pointer.
 */
typedef enum JitFrames {
    JIT_FRAMES_UNKNOWN,
    JIT_FRAMES_OF_V8,
    JIT_FRAMES_PRESERVED, /* by HotSpot, with -XX:+PreserveFramePointer */
} JitFrames;

/* A process from its fork or exec to its next exec or its exit. */
typedef struct ProcessImage {
    uint64_t id; /* never used again */
    unsigned references;
    pid_t pid, parent_pid;
    char name[TASK_NAME_BYTES];
    char *exe;             /* NULL if not known */
    uint32_t revision;     /* rises when one of the above changes */
    uint64_t started_ns;   /* since 1970: its fork or exec */
    CgroupReading *cgroup; /* for threads without one of their own; inherited at first, or NULL */
    ImageLineage *lineage;
    Program *program; /* what its children get as their parent; NULL until it has one */

    Maps *maps;
    File *jit;
    File *scripts;                         /* NULL unless it has a runtime that can be read */
    unsigned jit_dumps;                    /* how many it has announced */
    ForkedFrom forked_from[JIT_ANCESTORS]; /* the parent first */
    JitFrames jit_frames;
    ProcessPlan *plan;       /* for its script stacks, or NULL; script-sampler.h sets it */
    uint64_t start_calls[2]; /* __libc_start_main's and _start's, once a stack has shown them */
    Map tasks;               /* by tid; those that have just ended too */
    unsigned live_tasks;

    uint64_t born_ns, ended_ns;
    uint64_t forked_ns;      /* an exec keeps it; 0 if not known */
    uint64_t synced_ns;      /* the exec or scan that it goes back to */
    bool awaits_exe;         /* the first file that an exec maps is the program */
    bool scanned_as_fork;    /* /proc showed no exec since its fork */
    bool checked_moved_text; /* a scan was asked for, as anonymous code replaced a library's */

    /* Earlier samples may be of another image that lay at the same fixed addresses. */
    uint64_t fixed_from_ns;

    SpooledRevision spooled;
} ProcessImage;

/* The processes that ran a set-ID program. Only a recording of whole CPUs still samples them. */
typedef struct DetachedProcesses {
    uint64_t count;
    char first_name[TASK_NAME_BYTES];
} DetachedProcesses;

/* Set `files.max_bytes`, and leave the rest zero. */
typedef struct Processes {
    Files files;
    Map images; /* by pid */
    File *vdso;
    File *kernel;
    Maps *kernel_code;
    uint64_t last_id;
    uint64_t stale_ns; /* when records were last lost */
    uint64_t epoch_ns; /* what turns a monotonic time into one since 1970 */
    size_t bytes;
    DetachedProcesses detached;
} Processes;

void processes_deinit(Processes *processes);
size_t processes_bytes(const Processes *processes);

/* Applies a fork, exec, rename, exit, mapping or ksymbol record, and ignores any other. */
void processes_apply(Processes *processes, const SidebandRecord *record);

/* Records up to `time_ns` may have been lost. */
void processes_mark_stale(Processes *processes, uint64_t time_ns);

/* Frees tasks and images that ended a while ago, and renews the kernel's File if stale. */
void processes_sweep(Processes *processes);

/* Starts a new version of the kernel, after its modules changed. */
void processes_renew_kernel(Processes *processes);

static inline ProcessImage *processes_find(const Processes *processes, pid_t pid)
{
    return map_get(&processes->images, (uint32_t)pid);
}

/* These add an entry if there is none, which starts out stale. They return NULL without memory. */
ProcessImage *processes_get(Processes *processes, pid_t pid);
Task *processes_get_task(Processes *processes, ProcessImage *image, pid_t tid);

/* Adds an image with no task and no mapping, which replaces any other with that pid. */
ProcessImage *processes_start(Processes *processes, pid_t pid, uint64_t time_ns);

void processes_unref(Processes *processes, ProcessImage *image);
void processes_end_task(Processes *processes, ProcessImage *image, Task *task, uint64_t time_ns);

static inline bool processes_is_current(const Processes *processes, const ProcessImage *image)
{
    /* Pid 0 is the idle task or one in another namespace, and -1 is a task that is exiting. */
    return image->synced_ns > processes->stale_ns || image->pid <= 0;
}

/* Whether the kernel gives this name to memory that is of no file. */
bool mapping_is_anonymous(const char *name);

/* Applies a SIDEBAND_MMAP to `maps`, and wants its file opened. */
void processes_map(Processes *processes, Maps **maps, const SidebandRecord *record);

void image_rename_task(ProcessImage *image, Task *task, const char *name, uint64_t time_ns);

/* Makes `parent`, as it is now, the parent in an image's lineage. */
void image_set_parent(ProcessImage *image, ProcessImage *parent);

/* Replaces `exe`. `text` may be NULL. */
void image_set_exe(ProcessImage *image, const char *text, size_t length);

/* The same, but NULL keeps the old value. */
void image_update_exe(ProcessImage *image, const char *text);
