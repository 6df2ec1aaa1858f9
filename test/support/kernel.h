/* Plays the kernel: rings over plain memory, with records as perf_event_open(2) lays them out. */
#pragma once

#include "daemon/rings/ring.h"

/* The kernel's side of a ring. It outlives the Ring, which the caller frees or hands over. */
typedef struct Feed {
    Ring *ring;
    struct perf_event_mmap_page *control;
    size_t data_bytes;
    uint64_t lost; /* that no record has told of yet */
} Feed;

enum { FEED_PERIOD = 1000 };

/* Samples have chains, as with frame pointers, and a period of FEED_PERIOD. */
int feed_init(Feed *feed, RingLabel label, size_t data_bytes);
void feed_deinit(Feed *feed);

typedef struct Who {
    uint64_t time_ns;
    pid_t pid, tid;
} Who;

/* These return false if the ring is full. The record is then lost, as the kernel would lose it. */
bool feed_raw(Feed *feed, const void *record, size_t size);
bool feed_user_sample(Feed *feed, Who who, const uint64_t *addresses, size_t count);
bool feed_exec(Feed *feed, Who who, const char *name);
bool feed_map(Feed *feed, Who who, uint64_t start, uint64_t size, uint64_t inode, const char *path);
