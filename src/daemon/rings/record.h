/* The kernel's records, decoded from bytes. Pointers lead into the record. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "common/base/macro.h"
#include "common/runtime/script-stack.h"

/* Every sample starts with these fields, and every other record ends with the last two. */
#define RECORD_BASE_FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* What differs from ring to ring. */
typedef struct RecordLayout {
    uint64_t sample_type;
    uint64_t period; /* of samples that carry none */
    uint32_t register_count;
    uint32_t max_stack; /* the most addresses that the kernel puts in a chain */
} RecordLayout;

typedef struct Sample {
    uint64_t time_ns, address, period;
    uint64_t cgroup_id; /* 0 if not known */
    pid_t pid, tid;
    unsigned mode; /* PERF_RECORD_MISC_KERNEL, _USER, ... */

    const uint64_t *chain; /* addresses, and PERF_CONTEXT_* markers */
    size_t chain_length;
    bool chain_is_full; /* the kernel stopped at its limit, so there may be further callers */
    bool chain_is_kept; /* from a stack that was resolved before, so it is not the kernel's */

    const uint64_t *registers; /* NULL where the task has no user side */
    bool is_64_bit;
    const uint8_t *stack;
    size_t stack_bytes;

    const ScriptStack *script; /* or NULL; it is no part of the record */
} Sample;

/* How the kernel's records and /proc/PID/maps tell one mapped file from another. */
typedef struct FileKey {
    uint32_t major, minor;
    uint64_t inode;
    uint64_t generation; /* 0 if not known */
} FileKey;

typedef enum SidebandKind {
    SIDEBAND_NONE, /* a record of no interest */
    SIDEBAND_FORK, /* of a process or a thread */
    SIDEBAND_EXEC,
    SIDEBAND_COMM,
    SIDEBAND_EXIT,
    SIDEBAND_MMAP,
    SIDEBAND_CGROUP,  /* one was made */
    SIDEBAND_KSYMBOL, /* a BPF program or trampoline came or, with no name, went */
    SIDEBAND_LOST,
    SIDEBAND_THROTTLE,
    SIDEBAND_UNTHROTTLE,
} SidebandKind;

/* Any record but a sample, as perf calls it. */
typedef struct SidebandRecord {
    SidebandKind kind;
    uint64_t time_ns;
    pid_t pid, tid;
    pid_t parent_pid, parent_tid;     /* fork */
    const char *name;                 /* of a thread, a file, a cgroup or kernel code */
    uint64_t start, end, file_offset; /* mmap and ksymbol */
    FileKey file;                     /* mmap */
    bool is_shared;                   /* mmap */
    uint64_t number;                  /* a cgroup's id, or how many were lost */
} SidebandRecord;

enum { RECORD_MIN_BYTES = 24, RECORD_MAX_BYTES = 65536 };

/* Where in a record its time stands. */
static inline size_t record_time_offset(const struct perf_event_header *header)
{
    size_t last = header->size - sizeof(uint64_t);
    return header->type == PERF_RECORD_SAMPLE ? MIN(3 * sizeof(uint64_t), last) : last;
}

/* `record` is contiguous, aligned to 8 and at least RECORD_MIN_BYTES. Returns 0 or -EBADMSG. */
int record_decode_sample(const struct perf_event_header *record, const RecordLayout *layout,
                         Sample *out);
int record_decode_sideband(const struct perf_event_header *record, SidebandRecord *out);
