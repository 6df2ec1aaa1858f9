/*
 * Gives a recording's samples their script frames. It hands each process's WalkPlan to the walk
 * hook and the stack copier, and pairs the hook's records with the samples that they belong to.
 *
 * The plans in the kernel lag a round behind execs and exits. So each stack names the plan that it
 * was walked by, and counts only in a process image that has that plan. Nothing here blocks.
 */
#pragma once

#include "daemon/jobs/pool.h"
#include "daemon/processes/processes.h"
#include "daemon/scripts/plan-table.h"
#include "daemon/scripts/walk-hook.h"
#include "daemon/scripts/walk-records.h"
#include "daemon/settings/recording-options.h"

/* Set the first three fields, the last to WALK_STUB_CLOSED, and call script_sampler_init(). */
typedef struct ScriptSampler {
    const RecordingOptions *options;
    Processes *processes;
    WalkStub stub;

    Pool *pool; /* loads the hook, which would hold up other work */
    PlanTable *plans;
    WalkHook *hook; /* NULL until it is needed and loaded */
    bool has_tried_hook, is_loading_hook;
    Error problem; /* why samples on a CPU have no script frames, or "" */
    WalkRecords records;
    uint64_t kept_from_ns; /* older records have had their samples, or never will */
    bool has_lost_records;
} ScriptSampler;

/* It needs a deinit even if this fails. Call that before the mailbox is freed. */
int script_sampler_init(ScriptSampler *sampler, Mailbox *mailbox);
void script_sampler_deinit(ScriptSampler *sampler);

/*
 * The BPF program that every sampling event is to run, or -1. The sampler keeps it. For a command
 * that has yet to start, this also starts to load the hook, as a short script would not outlast
 * that.
 */
int script_sampler_open_stub(ScriptSampler *sampler);

/* Those whose frames the samples on a CPU get. Java's need no hook. */
static inline Languages script_sampler_languages(const ScriptSampler *sampler)
{
    return sampler->options->runtimes &
           (sampler->problem.text[0] ? 1U << LANGUAGE_JAVA : LANGUAGES_ALL);
}

/* Starts to load the hook, which takes a while. Call it as soon as a plan is to be expected. */
void script_sampler_prepare(ScriptSampler *sampler);

/*
 * Has the stacks of an image walked by a copy of `plan`, until it ends. NULL or WALK_KIND_NONE
 * stops that. The hook walks its forks too, but their frames count only once they are given it.
 */
int script_sampler_set_plan(ScriptSampler *sampler, ProcessImage *image, const WalkPlan *plan);

/* Withdraws the plan of a pid that has a new image. Call it once the process table has that. */
void script_sampler_follow(ScriptSampler *sampler, const SidebandRecord *record);

/* Withdraws the plans of the processes that have ended. */
void script_sampler_sweep(ScriptSampler *sampler);

/*
 * Call it in each round, once the heads of the perf rings have been read. `records` then has the
 * stacks of this round's samples.
 */
void script_sampler_drain(ScriptSampler *sampler, uint64_t now_ns);
