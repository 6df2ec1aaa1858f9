/* Stands in for the kernel: writes a machine's records into rings that lie in plain memory. */
#pragma once

#include "daemon/rings/ring.h"

/* The kernel's side of a ring. */
typedef struct Feed {
    Ring *ring;
    uint64_t head, woken_at;
    size_t watermark_bytes;
} Feed;

/* The ring is as large as the daemon would make it on a machine with so many CPUs. */
int feed_init(Feed *feed, const RecordingOptions *options, RingLabel label, size_t cpus);

/* These return false if the ring is full. The process is a child of this one, in name only. */
bool feed_fork(Feed *feed, pid_t pid);

/* The stack is a real one of this program, and each `path` gives another. */
bool feed_sample(Feed *feed, const RecordingOptions *options, pid_t pid, uint64_t path);
