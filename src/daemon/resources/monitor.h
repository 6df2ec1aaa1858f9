/*
 * Has a recording's resources read, now and then and at the end of each window, and puts the
 * figures into its windows. It runs on the recording's thread, and the readings on one of their
 * own.
 *
 * An interval runs from one reading to the next. A reading that comes just after a window's end
 * counts as taken there, so each window gets whole intervals. If it comes later, the windows share
 * its interval by their time.
 */
#pragma once

#include "daemon/resources/pace.h"
#include "daemon/resources/reader.h"
#include "daemon/windows/window-queue.h"

/* Set the first two fields. All zeros is a monitor that reads nothing. */
typedef struct ResourceMonitor {
    WindowQueue *windows; /* with the options and the statistics */
    Processes *processes;

    Pool *pool;
    ResourceReader *reader; /* NULL while a job has it */
    Pace pace;
    uint64_t listed_ns; /* when the last job got its processes */
    uint64_t read_ns;   /* where the last interval ended; 0 before the first reading */
    bool has_logged_pace, has_logged_cut;
} ResourceMonitor;

/* A monitor must not move, and needs a deinit even if this fails. */
int resource_monitor_start(ResourceMonitor *monitor, Mailbox *mailbox);
void resource_monitor_deinit(ResourceMonitor *monitor);

/* Call it in each round, before the windows advance. */
void resource_monitor_advance(ResourceMonitor *monitor, uint64_t now_ns);

/* How long until it needs a round. */
uint64_t resource_monitor_sleep_ns(const ResourceMonitor *monitor, uint64_t now_ns);

/* Puts a reading into the windows, as a job does when it finishes. */
void resource_monitor_apply(ResourceMonitor *monitor, const ResourceReading *reading);
