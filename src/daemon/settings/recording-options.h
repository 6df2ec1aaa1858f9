/* What a recording samples, and how. */
#pragma once

#include <sys/types.h>

#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/spool/spool.h"

typedef enum CallGraph { CALL_GRAPH_NONE, CALL_GRAPH_FP, CALL_GRAPH_DWARF } CallGraph;

enum {
    RECORDING_MAX_EVENTS = 32,    /* more than any CPU has counters for */
    STACK_COPY_MAX_BYTES = 65000, /* the kernel's records end at 64 KB */
};

typedef struct RecordingOptions {
    TextList events;       /* as typed; an item may be a comma list; none samples nothing */
    uint64_t frequency_hz; /* one of these two is 0 */
    uint64_t period;
    CpuSet cpus;  /* empty for all */
    pid_t pid;    /* this process, its threads and its children; 0 for the whole machine */
    bool on_exec; /* `pid` waits to exec, and sampling starts there */

    CallGraph call_graph;
    uint32_t stack_copy_bytes;
    BytesPolicy bytes;
    bool separate_cpu;

    TextList labels; /* KEY=VALUE */
    /*
     * Patterns for fnmatch(3): `cgroup:PATH`, which covers what is below it, or
     * `program:NAME_OR_PATH`.
     */
    TextList include, exclude;
    TextList debug_directories;

    size_t memory_bytes; /* the cap on what the recording holds, apart from rings and workers */
    bool always_on;      /* it wakes seldom, and waits for counters where there are none */
} RecordingOptions;

/* The always-on recording's defaults, but with no event. */
void recording_options_init(RecordingOptions *options);
void recording_options_deinit(RecordingOptions *options);

/* `to` is overwritten, and needs a deinit also after a failure. */
int recording_options_copy(RecordingOptions *to, const RecordingOptions *from);
