/* What programs and functions are called in formats that have one word for each. */
#pragma once

#include "common/base/buffer.h"
#include "common/profile/frames.h"

#define NAME_TRUNCATED "[truncated]" /* stands for the callers that a stack did not reach */

/* Whether its weights are CPU time. */
bool event_counts_time(const Profile *profile, const ProfileEvent *event);

/* Stores know that event as CPU time. A second clock under that name would count it twice. */
bool event_is_first_clock(const Profile *profile, uint32_t position);

const char *program_name(const Profile *profile, const Process *process);

/* Appends the function's name. Code without one is told apart by its module: `[libz.so.1]`. */
void frame_append_name(Buffer *out, const Catalog *catalog, const Frame *frame);

/* False where another program's profile does not name it. */
static inline bool process_has_program(const Profile *profile, const Process *process)
{
    return process->name || process->exe || !lacks_is_foreign(profile->lacks);
}

/* Whether a process is one with a pid of its own, and a thread one with a tid. */
static inline bool process_has_pid(const Process *process)
{
    return process->merged == 0 && process->pid != PID_MERGED;
}

static inline bool thread_has_tid(const Profile *profile, const Thread *thread)
{
    return profile->processes.items[thread->process].merged == 0 && thread->tid != PID_MERGED;
}
