#include "daemon/service/relay.h"

#include <fcntl.h>

#include "common/base/log.h"

/* The first hold the samples from before a pause; the rest have none. */
enum { UNCOUNTED_MAX = 16 };

struct Leg {
    Relay *relay;
    Recording *recording;
};

static void leg_free(Leg *leg)
{
    recording_free(leg->recording);
    free(leg);
}

void relay_deinit(Relay *relay)
{
    VEC_FOREACH (leg, &relay->legs)
        leg_free(*leg);
    VEC_DEINIT(&relay->legs);
    VEC_FOREACH (spool_fd, &relay->uncounted)
        close(*spool_fd);
    VEC_DEINIT(&relay->uncounted);
    relay->current = NULL;
}

void sample_totals_add(SampleTotals *totals, Recording *recording)
{
    RecordingStats stats = {0};
    recording_get_stats(recording, &stats);
    for (size_t i = 0; i < ARRAY_LEN(stats.events); i++) {
        totals->samples += stats.events[i].samples;
        totals->lost += stats.events[i].lost;
        totals->throttled += stats.events[i].throttled;
    }
    totals->lost_sideband += stats.lost_sideband;
    totals->user_stacks += stats.user_stacks;
    totals->truncated_stacks += stats.truncated_stacks;
    totals->reduced_samples += stats.reduced_samples;
    totals->spool_failures += stats.spool_failures;
}

static int count_spool_as_lost(Recording *recording, int spool_fd)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(spool_load(spool_fd, &profile, NULL));
    VEC_FOREACH (cpu, &profile.cpus) {
        const char *event = profile_text(&profile, profile.events.items[cpu->event].name);
        TRY(recording_count_as_lost(recording, event, cpu->cpu, cpu->samples + cpu->lost));
    }
    return 0;
}

static void count_losses(Relay *relay)
{
    Recording *recording = relay_recording(relay);
    if (!recording || event_set_count(recording_event_set(recording)) == 0)
        return;
    VEC_FOREACH (spool_fd, &relay->uncounted) {
        int r = count_spool_as_lost(recording, *spool_fd);
        if (r < 0)
            log_warning(r, "cannot count the samples of an abandoned snapshot: %m");
        close(*spool_fd);
    }
    relay->uncounted.count = 0;
}

void relay_write_off(Relay *relay, int spool_fd)
{
    int copy_fd = relay->uncounted.count < UNCOUNTED_MAX ? fcntl(spool_fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy_fd >= 0 && VEC_PUSH(&relay->uncounted, copy_fd) < 0)
        close(copy_fd);
    count_losses(relay);
}

static void on_started(void *context)
{
    Leg *leg = context;
    Relay *relay = leg->relay;
    if (leg != relay->current)
        return;
    relay->started = true;
    count_losses(relay);
    relay->hooks.started(relay->hooks.context);
}

static void on_window(void *context, uint64_t sequence, int spool_fd, bool last)
{
    Leg *leg = context;
    Relay *relay = leg->relay;
    if (last) {
        sample_totals_add(&relay->finished, leg->recording);
        VEC_FOREACH (slot, &relay->legs)
            if (*slot == leg)
                *slot = relay->legs.items[--relay->legs.count];
        leg_free(leg);
    }
    relay->hooks.window(relay->hooks.context, sequence, spool_fd, last);
}

int relay_start(Relay *relay, const RecordingOptions *options, Error *error)
{
    AUTO_FREE Leg *leg = calloc(1, sizeof(*leg));
    if (!leg)
        return -ENOMEM;
    TRY(VEC_RESERVE(&relay->legs, 1));
    leg->relay = relay;

    RecordingPlan plan = {
        .loop = relay->loop,
        .machine = relay->machine,
        .options = options,
        .holder = "the always-on recording",
        .spool_dir_fd = relay->spool_dir_fd,
        .sequence = relay->sequence + 1,
        .hooks = {.started = on_started, .window = on_window, .context = leg},
    };
    TRY(recording_new(&leg->recording, &plan, error));
    relay->sequence++;
    relay->current = relay->legs.items[relay->legs.count++] = TAKE(leg);
    return 0;
}

void relay_stop(Relay *relay)
{
    relay->started = false;
    if (relay->current)
        recording_stop(TAKE(relay->current)->recording);
}

int relay_cut(Relay *relay)
{
    if (!relay->current)
        return -ESHUTDOWN;
    TRY(recording_cut(relay->current->recording, relay->sequence + 1));
    relay->sequence++;
    return 0;
}

Recording *relay_recording(const Relay *relay)
{
    return relay->current ? relay->current->recording : NULL;
}

SampleTotals relay_totals(const Relay *relay)
{
    SampleTotals totals = relay->finished;
    VEC_FOREACH (leg, &relay->legs)
        sample_totals_add(&totals, (*leg)->recording);
    return totals;
}
