/*
 * A BPF program that walks the script stack at each sample of a process that has a plan. Its
 * records wait in a ring, which wakes its reader only as it fills. A sample that finds the ring
 * full has no script frames.
 */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "daemon/scripts/walk-record.h"

/*
 * A program of a few instructions, which passes each sample on to the hook once there is one. An
 * event needs its program before tasks inherit it, and this one loads in no time.
 */
typedef struct WalkStub {
    int program_fd, map_fd;
} WalkStub;

#define WALK_STUB_CLOSED ((WalkStub){-1, -1})

int walk_stub_open(WalkStub *stub, Error *error);
void walk_stub_close(WalkStub *stub);

typedef struct WalkHook WalkHook;

/* It blocks, for some tens of milliseconds. `ring_bytes` is a power of two of pages. */
int walk_hook_new(const WalkQuery *query, size_t ring_bytes, WalkHook **out, Error *error);
void walk_hook_free(WalkHook *hook);

int walk_hook_attach(WalkHook *hook, const WalkStub *stub);

/* For an edge-triggered epoll: it signals once the ring holds the query's `wakeup_bytes`. */
int walk_hook_fd(const WalkHook *hook);

/* NULL removes the plan. It fails beyond PLANS_MAX. */
int walk_hook_set_plan(WalkHook *hook, pid_t pid, const ProcessPlan *plan);

/*
 * Appends the records that wait, each with its stack. Returns false if the ring may have been full.
 * It makes no system call.
 */
bool walk_hook_drain(WalkHook *hook, Buffer *out);
