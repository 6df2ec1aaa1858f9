/*
 * A pipeline in simulated time. No mapped file exists, so names stay blank. What other threads
 * fetch arrives only when a test lets it.
 */
#pragma once

#include <poll.h>

#include "daemon/recording/pipeline.h"
#include "support/clock.h"
#include "support/kernel.h"
#include "support/unit.h"

#define CODE UINT64_C(0x7f0000000000)
#define START_NS (UINT64_C(1798000000) * NS_PER_S)
enum { PID = 1 << 24 }; /* above any real one */

typedef struct Scenario {
    SimulatedClock time;
    RecordingOptions options;
    SpoolHeader header;
    Pipeline pipeline;
    Feed sideband, samples;
    uint64_t sequence;
} Scenario;

static inline void pass(Scenario *s, uint64_t ns)
{
    s->time.now_ns += ns;
    pipeline_drain(&s->pipeline);
    pipeline_advance(&s->pipeline);
}

static inline void cut(Scenario *s)
{
    Pipeline *pipeline = &s->pipeline;
    pipeline_drain(pipeline);
    OK(window_queue_cut(&pipeline->windows, ++s->sequence, pipeline->now_ns,
                        pipeline->processes.epoch_ns));
    pipeline_advance(pipeline);
}

static inline Who now(Scenario *s)
{
    s->time.now_ns++;
    return (Who){s->time.now_ns, PID, PID};
}

/* The first window is open, and a program runs in it. */
static inline void scenario_init(Scenario *s, int spool_dir_fd)
{
    s->time = simulated_clock(START_NS);
    recording_options_init(&s->options);
    s->options.policy = &policy_always_on;
    EventInfo event = {.name = "ticks", .unit = UNIT_EVENTS, .period = FEED_PERIOD};
    OK(spool_header_init(&s->header, &(MachineIds){0}, &s->options, &event, 1));
    OK(pipeline_init(&s->pipeline,
                     &(PipelinePlan){&s->options, &s->header, &s->time.clock, spool_dir_fd}));
    OK(feed_init(&s->sideband, (RingLabel){RING_SIDEBAND, 0, 0}, 64 * KIB));
    OK(feed_init(&s->samples, (RingLabel){0, 0, 0}, 64 * KIB));
    OK(pipeline_add_ring(&s->pipeline, s->sideband.ring));
    OK(pipeline_add_ring(&s->pipeline, s->samples.ring));
    pipeline_skip_scan(&s->pipeline);
    cut(s);
    ck_assert(feed_exec(&s->sideband, now(s), "app"));
    ck_assert(feed_map(&s->sideband, now(s), CODE, MIB, 1, "/nowhere/app"));
    pass(s, 0);
}

static inline void scenario_deinit(Scenario *s)
{
    pipeline_deinit(&s->pipeline);
    spool_header_deinit(&s->header);
    feed_deinit(&s->sideband);
    feed_deinit(&s->samples);
}

static inline void take_mail(Scenario *s)
{
    poll(&(struct pollfd){mailbox_fd(s->pipeline.mailbox), POLLIN, 0}, 1, 1);
    mailbox_dispatch(s->pipeline.mailbox);
}

static inline File *pretend_program_is_open(Scenario *s)
{
    File *file = maps_find(processes_find(&s->pipeline.processes, PID)->maps, CODE)->file;
    while (file->state == FILE_OPENING)
        take_mail(s);
    OK(pinned_file_new(&file->pinned, PINNED_ELF, file->name));
    file->state = FILE_OPEN;
    return file;
}

/* Lets the other threads' results in until the oldest window is finished. No time passes. */
static inline void finish(Scenario *s, Profile *out)
{
    FinishedWindow window;
    while (!window_queue_pop(&s->pipeline.windows, s->time.now_ns, &window)) {
        take_mail(s);
        pass(s, 0);
    }
    OK(spool_load(window.spool_fd, out, NULL));
    close(window.spool_fd);
}
