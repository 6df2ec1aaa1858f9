/* A pool whose jobs finish on the event loop. All zeros may be deinitialized. */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/jobs/pool.h"

typedef struct Workshop {
    Mailbox *mailbox;
    Pool *pool;
    sd_event_source *mail, *tending;
} Workshop;

/* It must not move afterwards. */
int workshop_init(Workshop *workshop, sd_event *loop, const char *name, unsigned max_threads);

/* Waits a few seconds for the jobs that run, and finishes none. */
void workshop_deinit(Workshop *workshop);

void workshop_submit(Workshop *workshop, Job *job);
