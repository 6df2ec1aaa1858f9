/* Encodes a window as the chunks of a spool. The layout is in common/spool/format.h. */
#pragma once

#include "daemon/rings/event-set.h"
#include "daemon/windows/window.h"

/* What every spool of a recording starts with. */
typedef struct SpoolHeader {
    BytesPolicy bytes;
    MachineIds ids;
    Buffer records; /* the labels and events */
} SpoolHeader;

/* The header needs a deinit even if this fails. */
int spool_header_init(SpoolHeader *header, const MachineIds *ids, const RecordingOptions *options,
                      const EventInfo *events, size_t event_count);
void spool_header_deinit(SpoolHeader *header);

/* Puts the host, the labels and the events into the first chunk. */
int window_define_source(Window *window, const SpoolHeader *header);

/* Says in the first chunk that waiting threads are sampled. */
int window_define_waiting(Window *window, uint64_t frequency_hz);

/* Puts a thread, its process and its cgroup into the next chunk, unless the spool has them. */
int window_define_thread(Window *window, ProcessImage *image, Task *task, StringId cgroup);

/*
 * Encodes all that is new as one chunk, up to the monotonic `until_ns`, and has `pool` append it to
 * the spool. A failure changes nothing.
 */
int window_flush(Window *window, const Files *files, Pool *pool, uint64_t until_ns, bool last);
