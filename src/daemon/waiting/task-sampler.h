/*
 * Samples the state of every thread by the wall clock, at jittered instants, on threads of its own.
 * Its owner collects the passes in its next round, and never waits for it.
 *
 * States and kernel frames come from a pass that cannot sleep. User stacks are copied apart from
 * it, as a copy may hang on the very process that is stuck.
 */
#pragma once

#include "common/base/error.h"
#include "daemon/waiting/task-pass.h"

typedef struct TaskSampler TaskSampler;

/* Uses BPF where it can, and else /proc. Loading the BPF program takes tens of milliseconds. */
int task_sampler_new(const TaskSamplerPlan *plan, TaskSampler **out, Error *error);
void task_sampler_free(TaskSampler *sampler);

/* Takes no pass after the one under way. It does not wait, and may be called again. */
void task_sampler_stop(TaskSampler *sampler);

/* Why it reads /proc, as a sentence, or NULL if it uses BPF. */
const char *task_sampler_bpf_problem(const TaskSampler *sampler);

/* Spaces the passes as far apart as they go, or ends that, from the next one on. */
void task_sampler_slow_down(TaskSampler *sampler, bool slow);

/* When the oldest pass not yet taken had read its last thread, or UINT64_MAX if there is none. */
uint64_t task_sampler_peek_ns(TaskSampler *sampler);

/* Has a later pass report a thread even if it has not moved, with a new copy of its stack. */
void task_sampler_report_again(TaskSampler *sampler, pid_t tid);

/* Has no more copies made of its stack, until the call above is made for it. */
void task_sampler_stop_copying(TaskSampler *sampler, pid_t tid);

/*
 * The oldest pass not yet taken, or NULL. It holds until the next call of this or of the peek, and
 * the caller's CPU time up to then counts toward its cost.
 */
const TaskPass *task_sampler_next(TaskSampler *sampler);
