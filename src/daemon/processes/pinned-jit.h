/* Pins what may describe a process's JIT code: its jitdump file and perf map, and its ancestors'.
 */
#pragma once

#include "daemon/processes/maps.h"
#include "daemon/processes/pinned-file.h"

enum { JIT_ANCESTORS = JIT_GRANDPARENT_MAP - JIT_PARENT_MAP + 1 };

/* A process that another was forked from, with no exec between them. */
typedef struct ForkedFrom {
    pid_t pid;           /* 0 for none */
    uint64_t started_ns; /* since 1970 */
    uint64_t forked_ns;  /* monotonic */
} ForkedFrom;

typedef struct JitProcess {
    pid_t pid;
    uint64_t started_ns; /* since 1970 */
    ForkedFrom ancestors[JIT_ANCESTORS];
    MmapEvent dumps[2]; /* the jitdump files mapped last, newest first; or with no path */
} JitProcess;

/* The PID of a path that ends in `jit-PID.dump`, or 0. */
pid_t jit_dump_pid(const char *path);

/* Fills in `dumps`. Never blocks. */
void jit_process_list_dumps(JitProcess *process, const Maps *maps);
void jit_process_deinit(JitProcess *process);

/* It can block without limit. */
int pinned_file_open_jit(PinnedFile **out, const JitProcess *process);
