#include "daemon/recording/recording.h"

#include "common/base/log.h"

struct Recording {
    RecordingOptions options;
    RecordingHooks hooks;
    Mailbox *mailbox;
    sd_event_source *mail;
    Sampler *sampler;
    EventSet *event_set;
    bool is_ending; /* its owner has freed it, and its thread has yet to quit */
};

static void recording_destroy(void *context)
{
    Recording *recording = context;
    sampler_free(recording->sampler);
    mailbox_free(recording->mailbox);
    recording_options_deinit(&recording->options);
    free(recording);
}

/* For a recording whose thread never started. */
static void recording_discard(Recording *recording)
{
    event_set_free(recording->event_set);
    sd_event_source_disable_unref(recording->mail);
    recording_destroy(recording);
}

DEFINE_CLEANUP(Recording, recording_discard)

/* The event loop takes over the source, and the recording is destroyed along with that. */
void recording_free(Recording *recording)
{
    if (!recording)
        return;
    event_set_free(TAKE(recording->event_set));
    sampler_quit(recording->sampler);
    recording->is_ending = true;
    sd_event_source_set_destroy_callback(recording->mail, recording_destroy);
    sd_event_source_set_floating(recording->mail, true);
    sd_event_source_unref(recording->mail);
}

static int on_mail(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events, void *context)
{
    Recording *recording = context;
    mailbox_dispatch(recording->mailbox);
    if (sampler_has_quit(recording->sampler))
        sd_event_source_set_floating(source, false); /* drops the last reference */
    return 0;
}

static void on_started(void *context)
{
    Recording *recording = context;
    if (recording->is_ending)
        return;
    int r = recording->event_set ? event_set_enable(recording->event_set) : 0;
    if (r < 0)
        log_error(r, "cannot start the counters: %m");
    recording->hooks.started(recording->hooks.context);
}

static void on_window(void *context, uint64_t sequence, int spool_fd, bool last)
{
    Recording *recording = context;
    if (recording->is_ending)
        closep(&spool_fd);
    else
        recording->hooks.window(recording->hooks.context, sequence, spool_fd, last);
}

static void on_ring(void *context, Ring *ring)
{
    sampler_add_ring(context, ring);
}

static void on_unsampled(void *context, const CpuSet *cpus)
{
    sampler_set_unsampled(context, cpus);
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
    SamplerPlan sampler = {
        .options = &recording->options,
        .spool_dir_fd = plan->spool_dir_fd,
        .sequence = plan->sequence,
        .mailbox = recording->mailbox,
        .hooks = {on_started, on_window, recording},
        .ids = *machine_ids(plan->machine),
    };
    return sampler_new(&recording->sampler, &sampler);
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
    CLEANUP(recording_discardp) Recording *recording = calloc(1, sizeof(*recording));
    int r = recording ? prepare(recording, plan) : -ENOMEM;
    if (r < 0)
        return ERROR(error, r, "cannot set up a recording: %m");

    EventSetSink sink = {.add_ring = on_ring,
                         .set_unsampled = on_unsampled,
                         .kernel_modules_changed = on_modules,
                         .context = recording->sampler,
                         .program_fd = sampler_open_program(recording->sampler)};
    TRY(event_set_new(&recording->event_set, plan->machine, &recording->options, plan->holder,
                      &sink, error));
    r = start(recording);
    if (r < 0)
        return ERROR(error, r, "cannot start a recording's thread: %m");
    *out = TAKE(recording);
    return 0;
}

int recording_cut(Recording *recording, uint64_t next_sequence)
{
    return sampler_cut(recording->sampler, next_sequence);
}

void recording_stop(Recording *recording)
{
    event_set_free(TAKE(recording->event_set));
    sampler_stop(recording->sampler);
}

/* The spool may date from other settings. Then the first event takes the loss. */
static uint32_t find_event(const EventSet *event_set, const char *name)
{
    for (size_t i = 0; event_set && i < event_set_count(event_set); i++)
        if (text_equal(event_set_info(event_set, i)->name, name))
            return (uint32_t)i;
    return text_equal(name, EVENT_WAITING) ? RECORDING_EVENT_WAITING : 0;
}

int recording_count_as_lost(Recording *recording, const char *event, uint32_t cpu, uint64_t samples,
                            uint64_t lost)
{
    return sampler_count_as_lost(recording->sampler, find_event(recording->event_set, event), cpu,
                                 samples, lost);
}

void recording_set_budget_level(Recording *recording, BudgetLevel level)
{
    sampler_set_budget_level(recording->sampler, level);
}

void recording_catch_up(Recording *recording, Job *reader)
{
    sampler_catch_up(recording->sampler, reader);
}

void recording_get_stats(Recording *recording, RecordingStats *out)
{
    sampler_get_stats(recording->sampler, out);
}

const EventSet *recording_event_set(const Recording *recording)
{
    return recording->event_set;
}
