/*
 * The machine as the daemon sees it: its CPUs as they come and go, its PMUs and its counter table.
 * It lives on the event loop's thread, and must outlive whatever watches it or holds a counter.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/counters/table.h"
#include "daemon/events/listing.h"
#include "daemon/events/pmus.h"

typedef struct Machine Machine;

/* This raises the process's soft limits on descriptors and locked memory to the hard ones. */
int machine_new(Machine **out, sd_event *loop, Error *error);
void machine_free(Machine *machine);

/* Read once, at the start. Each is empty if the machine has none. */
typedef struct MachineIds {
    char machine_id[64], boot_id[64];
} MachineIds;

const MachineIds *machine_ids(const Machine *machine);
const Pmus *machine_pmus(const Machine *machine);
EventListing *machine_listing(Machine *machine);

/* What the rings of all recordings have locked. Their event sets keep it up to date. */
typedef struct RingMemory {
    size_t bytes;
    size_t client_bytes; /* the part that is not the always-on recording's */
} RingMemory;

RingMemory *machine_ring_memory(Machine *machine);

/* Whoever releases a counter there calls machine_notify_watchers() afterwards. */
CounterTable *machine_counters(Machine *machine);

/*
 * Changes each time the CPU comes online, and is 0 while it is offline. The kernel silently ends a
 * CPU-wide event when its CPU goes offline, so after a change such an event must be opened again.
 */
uint64_t machine_cpu_generation(const Machine *machine, int cpu);

bool machine_cpu_is_present(const Machine *machine, int cpu);

/* Catches up with CPUs that just came, went or restarted. Call it before answering about them. */
void machine_refresh(Machine *machine);

/* Embed it in a larger struct. The hooks must not add or remove a watcher. */
typedef struct MachineWatcher MachineWatcher;
struct MachineWatcher {
    /* A CPU came or went, or a counter became free. Also every few seconds, for retries. */
    void (*changed)(MachineWatcher *watcher);
    void (*kernel_modules_changed)(MachineWatcher *watcher); /* may be NULL */
    MachineWatcher *next, **link;
};

void machine_watch(Machine *machine, MachineWatcher *watcher);

/* Takes a watcher of all zeros too. */
void machine_unwatch(MachineWatcher *watcher);

void machine_notify_watchers(Machine *machine);
