/* What a recording samples, and how. */
#pragma once

#include <limits.h>

#include <sys/types.h>

#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/profile/languages.h"
#include "common/spool/spool.h"

typedef enum CallGraph { CALL_GRAPH_NONE, CALL_GRAPH_FP, CALL_GRAPH_DWARF } CallGraph;

enum {
    RECORDING_MAX_EVENTS = 32,                      /* more than any CPU has counters for */
    RECORDING_EVENT_WAITING = RECORDING_MAX_EVENTS, /* stands for waiting among their indexes */
    STACK_COPY_MAX_BYTES = 65000,                   /* the kernel's records end at 64 KB */
};

/* How the always-on recording differs from a client's. */
typedef struct RecordingPolicy {
    bool batches_wakeups;    /* it lets records and answers wait for the next round, to cost less */
    bool waits_for_counters; /* a CPU without a free counter is no failure, and is tried again */
    bool has_own_ring_budget; /* it shares no locked memory with the clients */
    bool logs_notes;        /* a lowered rate or smaller rings go to the log, as it has no client */
    bool events_are_public; /* any user may see which events it samples */
    const char *how_to_free; /* its counters, for the sentence of an EBUSY */
    uint64_t max_pending_ns; /* how long a sample may wait for its unwind rules */
} RecordingPolicy;

extern const RecordingPolicy policy_always_on, policy_client;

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
    Languages runtimes; /* those that are read for script frames */
    bool separate_cpu;
    bool command_lines; /* processes' arguments are kept */

    uint64_t resource_interval_ns; /* 0 reads no resources */
    uint64_t waiting_frequency_hz; /* passes over the threads that are off a CPU, or 0 */
    bool wait_targets;

    TextList labels; /* KEY=VALUE */
    /*
     * Patterns for fnmatch(3): `cgroup:PATH`, which covers what is below it, or
     * `program:NAME_OR_PATH`.
     */
    TextList include, exclude;
    TextList debug_directories;
    char cache_folder[PATH_MAX]; /* the symbolizers'; "" for none */

    size_t memory_bytes; /* the cap on what the recording holds, apart from rings and workers */
    const RecordingPolicy *policy;
} RecordingOptions;

/* The always-on recording's defaults, but with no event, no waiting and a client's policy. */
void recording_options_init(RecordingOptions *options);
void recording_options_deinit(RecordingOptions *options);

/* `to` is overwritten, and needs a deinit also after a failure. */
int recording_options_copy(RecordingOptions *to, const RecordingOptions *from);

static inline bool recording_has_filter(const RecordingOptions *options)
{
    return options->include.count > 0 || options->exclude.count > 0;
}
