/* Reads what /proc says of a task. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "common/base/macro.h"

/* Some fields of /proc/PID/task/TID/stat. */
typedef struct ProcStat {
    char name[64];
    char state; /* as ps(1) shows it: R is runnable, Z a zombie, X dead */
    bool is_exiting, is_kernel_thread;
    bool is_fork; /* it has not called exec since */
    pid_t parent_pid;
    uint64_t thread_count;
    uint64_t start_ticks; /* since boot */
} ProcStat;

int proc_read_stat(pid_t pid, pid_t tid, ProcStat *out);

/* The next pid or tid that /proc or /proc/PID/task lists, or 0 at the end. */
pid_t proc_next_pid(DIR *folder);
