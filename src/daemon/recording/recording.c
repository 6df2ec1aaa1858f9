/* Joins taps, on the event loop's thread, to a sampler on its own. */
#include "daemon/recording/recording.h"

#include "common/base/log.h"
#include "daemon/recording/sampler.h"

struct Recording {
    RecordingOptions options;
    RecordingHooks hooks;
    Mailbox *mailbox;
    sd_event_source *mail;
    Sampler *sampler;
    Taps *taps;
};

DEFINE_CLEANUP(Recording, recording_free)

static int on_mail(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                   void *context)
{
    mailbox_dispatch(((Recording *)context)->mailbox);
    return 0;
}

static void on_ready(void *context)
{
    Recording *recording = context;
    int r = recording->taps ? taps_enable(recording->taps) : 0;
    if (r < 0)
        log_error(r, "cannot start the counters: %m");
    recording->hooks.started(recording->hooks.context);
}

static void on_window(void *context, uint64_t sequence, int spool_fd, bool last)
{
    Recording *recording = context;
    recording->hooks.window(recording->hooks.context, sequence, spool_fd, last);
}

static void on_ring(void *context, Ring *ring)
{
    sampler_add_ring(context, ring);
}

static void on_modules(void *context)
{
    sampler_renew_kernel(context);
}

static int prepare(Recording *recording, const RecordingPlan *plan)
{
    recording->hooks = plan->hooks;
    TRY(recording_options_copy(&recording->options, plan->options));
    TRY(mailbox_new(&recording->mailbox));
    TRY(sd_event_add_io(plan->loop, &recording->mail, mailbox_fd(recording->mailbox), EPOLLIN,
                        on_mail, recording));
    return sampler_new(&recording->sampler, &(SamplerPlan){
                                                .options = &recording->options,
                                                .spool_dir_fd = plan->spool_dir_fd,
                                                .sequence = plan->sequence,
                                                .mailbox = recording->mailbox,
                                                .hooks = {on_ready, on_window, recording},
                                            });
}

static int start(Recording *recording)
{
    size_t count = taps_event_count(recording->taps);
    AUTO_FREE TapsEvent *events = calloc(count + 1, sizeof(*events));
    if (!events)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        events[i] = *taps_event(recording->taps, i);
    return sampler_start(recording->sampler, events, count);
}

int recording_new(Recording **out, const RecordingPlan *plan, Error *error)
{
    CLEANUP(recording_freep) Recording *recording = calloc(1, sizeof(*recording));
    int r = recording ? prepare(recording, plan) : -ENOMEM;
    if (r < 0)
        return ERROR(error, r, "cannot set up a recording: %m");

    TapsSink sink = {
        .add_ring = on_ring, .kernel_modules_changed = on_modules, .context = recording->sampler};
    TRY(taps_new(&recording->taps, plan->machine, &recording->options, plan->holder, &sink, error));
    r = start(recording);
    if (r < 0)
        return ERROR(error, r, "cannot start a recording's thread: %m");
    *out = TAKE(recording);
    return 0;
}

void recording_free(Recording *recording)
{
    if (!recording)
        return;
    if (recording->taps)
        taps_free(recording->taps);
    sampler_free(recording->sampler);
    sd_event_source_disable_unref(recording->mail);
    mailbox_free(recording->mailbox);
    recording_options_deinit(&recording->options);
    free(recording);
}

int recording_cut(Recording *recording, uint64_t next_sequence)
{
    return sampler_cut(recording->sampler, next_sequence);
}

void recording_stop(Recording *recording)
{
    if (recording->taps)
        taps_free(TAKE(recording->taps));
    sampler_stop(recording->sampler);
}

/* The spool may date from other settings. Then the first event takes the loss. */
static uint32_t find_event(const Taps *taps, const char *name)
{
    for (size_t i = 0; taps && i < taps_event_count(taps); i++)
        if (text_equal(taps_event(taps, i)->name, name))
            return (uint32_t)i;
    return 0;
}

int recording_write_off(Recording *recording, int spool_fd)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(spool_load(spool_fd, &profile, NULL));
    VEC_FOREACH (cpu, &profile.cpus) {
        uint32_t event = find_event(recording->taps,
                                    profile_text(&profile, profile.events.items[cpu->event].name));
        TRY(sampler_write_off(recording->sampler, event, cpu->cpu, cpu->samples + cpu->lost));
    }
    return 0;
}

void recording_get_stats(Recording *recording, RecordingStats *out)
{
    sampler_get_stats(recording->sampler, out);
}

const Taps *recording_taps(const Recording *recording)
{
    return recording->taps;
}
