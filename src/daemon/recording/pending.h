/*
 * Samples that cannot be resolved yet, oldest first. Each has a copy of its stack, so that the ring
 * can move on, and references to its process and to the mappings as they were when it was taken.
 */
#pragma once

#include "daemon/recording/wait.h"

/* A sample, with the window that it belongs to and the process that it was taken in. */
typedef struct AttributedSample {
    Sample sample;
    Window *window;
    size_t ring; /* a position in `window->rings` */
    Wait *wait;  /* in place of a ring, for a thread that is off a CPU */
    ProcessImage *image;
    Maps *maps, *kernel_code;
    bool process_is_stale;   /* it waits for a /proc scan */
    uint32_t awaited_offset; /* or it waits for this offset's unwind rule */
} AttributedSample;

typedef struct PendingSample {
    struct PendingSample *newer;
    AttributedSample attributed;
    uint64_t since_ns;
    size_t bytes;
    uint64_t words[]; /* the call chain, the registers, the script frames and the stack */
} PendingSample;

/* Set the first two fields. */
typedef struct PendingSamples {
    Processes *processes;
    size_t max_bytes;

    PendingSample *oldest, *newest;
    size_t bytes, peak_bytes;
    uint64_t burst_ns; /* when they last were many */
} PendingSamples;

void pending_deinit(PendingSamples *pending);

/* Appends a copy of the sample. Returns -ENOMEM if it does not fit. */
int pending_add(PendingSamples *pending, const AttributedSample *attributed, uint64_t now_ns);

/* Frees the sample after `older`, or the oldest for NULL. */
void pending_remove_after(PendingSamples *pending, PendingSample *older);

/* Gives the memory of a burst back to the system, once none has followed it for a while. */
void pending_trim(PendingSamples *pending, uint64_t now_ns);
