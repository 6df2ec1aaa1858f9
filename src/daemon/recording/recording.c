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
    EventSet *event_set;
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
    int r = recording->event_set ? event_set_enable(recording->event_set) : 0;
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
    size_t count = event_set_count(recording->event_set);
    AUTO_FREE EventInfo *events = calloc(count + 1, sizeof(*events));
    if (!events)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        events[i] = *event_set_info(recording->event_set, i);
    return sampler_start(recording->sampler, events, count);
}

int recording_new(Recording **out, const RecordingPlan *plan, Error *error)
{
    CLEANUP(recording_freep) Recording *recording = calloc(1, sizeof(*recording));
    int r = recording ? prepare(recording, plan) : -ENOMEM;
    if (r < 0)
        return ERROR(error, r, "cannot set up a recording: %m");

    EventSetSink sink = {
        .add_ring = on_ring, .kernel_modules_changed = on_modules, .context = recording->sampler};
    TRY(event_set_new(&recording->event_set, plan->machine, &recording->options, plan->holder,
                      &sink, error));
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
    if (recording->event_set)
        event_set_free(recording->event_set);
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
    if (recording->event_set)
        event_set_free(TAKE(recording->event_set));
    sampler_stop(recording->sampler);
}

/* The spool may date from other settings. Then the first event takes the loss. */
static uint32_t find_event(const EventSet *event_set, const char *name)
{
    for (size_t i = 0; event_set && i < event_set_count(event_set); i++)
        if (text_equal(event_set_info(event_set, i)->name, name))
            return (uint32_t)i;
    return 0;
}

int recording_count_as_lost(Recording *recording, const char *event, uint32_t cpu, uint64_t samples)
{
    return sampler_count_as_lost(recording->sampler, find_event(recording->event_set, event), cpu,
                                 samples);
}

void recording_get_stats(Recording *recording, RecordingStats *out)
{
    sampler_get_stats(recording->sampler, out);
}

const EventSet *recording_event_set(const Recording *recording)
{
    return recording->event_set;
}
