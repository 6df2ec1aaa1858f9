/* One pass over all threads: turns a source's records into samples. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/vec.h"
#include "common/runtime/walk-thread.h"
#include "daemon/waiting/task-pass.h"
#include "daemon/waiting/task-source.h"

/* The memory behind a sample of a thread that is off a CPU. */
typedef struct SampleData {
    size_t index; /* of the sample */
    uint64_t chain[1 + TASK_FRAMES_MAX];
    uint64_t registers[PT_WORDS]; /* as perf orders them */
    uint8_t *stack;
    ScriptStack *script;

    bool lacks_stack; /* a copy is due */
    bool memory_is_locked;
    WalkThread thread;
    RunCheck run_check;

    char on[];
} SampleData;

typedef struct Pass Pass;
struct Pass {
    TaskPass public;
    uint64_t end_ns; /* when its last thread had been read */
    VEC(TaskSample) samples;
    VEC(SampleData *) data;
    size_t bytes;     /* of memory, roughly */
    size_t copy_jobs; /* that are under way */
    uint64_t cost_ns; /* the CPU time of those that have finished */
    Pass *next;
};

void pass_free(Pass *pass);
DEFINE_CLEANUP(Pass, pass_free)

/* These return 0 or -ENOMEM. */
int pass_add_record(Pass *pass, const TaskSamplerPlan *plan, const TaskRecord *record,
                    uint64_t run_delay_ns);
int pass_add_end(Pass *pass, pid_t pid, pid_t tid);
