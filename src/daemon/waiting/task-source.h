/* Where the states of threads come from: a BPF task iterator, or /proc. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "daemon/waiting/bpf/task-record.h"

/* `record` is NULL for a thread that has not moved since it last had one. */
typedef int TaskVisitor(void *context, pid_t tid, const TaskRecord *record);

typedef struct TaskSource TaskSource;
struct TaskSource {
    /* Visits each thread once. It stops at the first failure. */
    int (*scan)(TaskSource *source, TaskVisitor *visit, void *context);

    /* Makes the next scan give the thread's record, moved or not. */
    void (*repeat)(TaskSource *source, pid_t tid);

    /* Call it for each thread that has gone. */
    void (*forget)(TaskSource *source, pid_t tid);

    void (*free)(TaskSource *source);

    int run_check_fd; /* for bpf_thread_has_run(), or -1 */
};

/* The sentence says what is missing. */
int bpf_source_new(const TaskQuery *query, TaskSource **out, Error *error);

/* From any thread. The descriptor may be a duplicate that has outlived its source. */
bool bpf_thread_has_run(int run_check_fd, const RunCheck *check);

/* It cannot tell a runnable thread from one on a CPU, or one kind of socket from another. */
int proc_source_new(const TaskQuery *query, TaskSource **out);

/* From any thread. A kernel that counts no arrivals on a CPU always says yes. */
bool proc_thread_has_run(pid_t pid, pid_t tid, const RunCheck *check);

/* A thread's id in its own pid namespace, or 0. */
pid_t proc_thread_own_id(pid_t pid, pid_t tid);
