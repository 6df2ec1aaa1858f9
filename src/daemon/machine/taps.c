#include "daemon/machine/taps.h"

#include "common/base/log.h"
#include "daemon/machine/channel.h"

struct Taps {
    MachineWatcher watcher;
    Machine *machine;
    const RecordingOptions *options;
    TapsSink sink;
    char *holder;
    int cpu_count;
    size_t event_count;
    VEC(Channel) channels; /* the events, then the changes; reserved at once, so they never move */
};

DEFINE_CLEANUP(Taps, taps_free)

static bool has_name(const EventList *events, const char *name)
{
    VEC_FOREACH (event, events)
        if (text_equal(event->name, name))
            return true;
    return false;
}

/* A name that is repeated counts once, as a snapshot tells events apart by their names. */
static int parse_events(const Pmus *pmus, const RecordingOptions *options, EventList *out,
                        Error *error)
{
    AUTO_VEC EventList typed = {0};
    VEC_FOREACH (text, &options->events)
        if (strcasecmp(*text, "none") != 0)
            TRY(event_parse_list(pmus, *text, &typed, error));
    VEC_FOREACH (event, &typed)
        if (!has_name(out, event->name))
            TRY(VEC_PUSH(out, *event));
    if (out->count > RECORDING_MAX_EVENTS)
        return ERROR(error, -E2BIG, "a recording takes at most %d events", RECORDING_MAX_EVENTS);
    return 0;
}

static int check_cpus(const RecordingOptions *options, int cpu_count, Error *error)
{
    int beyond = cpuset_next(&options->cpus, cpu_count);
    if (beyond >= 0)
        return ERROR(error, -EINVAL, "there is no CPU %d; this machine's are 0 to %d", beyond,
                     cpu_count - 1);
    return 0;
}

static int add_channel(Taps *taps, int index, const Event *event)
{
    Channel channel = {
        .machine = taps->machine, .options = taps->options, .index = index, .event = *event};
    TRY(VEC_PUSH(&taps->channels, channel));
    return channel_init(&taps->channels.items[taps->channels.count - 1], taps->holder);
}

static int add_channels(Taps *taps, Error *error)
{
    AUTO_VEC EventList events = {0};
    TRY(parse_events(machine_pmus(taps->machine), taps->options, &events, error));
    if (events.count == 0)
        return 0;

    TRY(VEC_RESERVE(&taps->channels, events.count + 1));
    for (size_t i = 0; i < events.count; i++)
        TRY(add_channel(taps, (int)i, &events.items[i]));
    taps->event_count = events.count;

    Event changes = {.name = "the record of processes", .code_count = 1, .modes_given = true};
    changes.codes[0].attr = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                     .config = PERF_COUNT_SW_DUMMY,
                                                     .exclude_kernel = true,
                                                     .exclude_hv = true};
    return add_channel(taps, RING_OF_CHANGES, &changes);
}

static bool is_online(const Taps *taps, int cpu)
{
    return machine_cpu_epoch(taps->machine, cpu) != 0;
}

/*
 * A task's events outlast a CPU's absence, and only those that are open are inherited. So process
 * scope opens on offline CPUs too.
 */
static bool should_open(const Taps *taps, const Channel *channel, int cpu)
{
    bool early = taps->options->pid != 0 && machine_cpu_is_present(taps->machine, cpu);
    return (is_online(taps, cpu) || early) && channel_wants(channel, cpu);
}

static size_t count_rings(const Taps *taps, const Channel *channel)
{
    size_t count = 0;
    for (int cpu = 0; cpu < taps->cpu_count; cpu++)
        count += should_open(taps, channel, cpu);
    return count;
}

static void size_rings(Taps *taps)
{
    size_t sample_rings = 0;
    for (size_t i = 0; i < taps->event_count; i++)
        sample_rings += count_rings(taps, &taps->channels.items[i]);
    VEC_FOREACH (channel, &taps->channels)
        channel_size_rings(channel, channel->index == RING_OF_CHANGES ? count_rings(taps, channel)
                                                                      : sample_rings);
}

/* Halves the largest rings that can be. Returns false if none can. */
static bool shrink_rings(Taps *taps)
{
    size_t largest = 0;
    VEC_FOREACH (channel, &taps->channels)
        if (channel->ring_bytes > channel->least_ring_bytes)
            largest = MAX(largest, channel->ring_bytes);
    VEC_FOREACH (channel, &taps->channels)
        if (channel->ring_bytes == largest)
            channel_shrink_rings(channel);
    return largest > 0;
}

/* An event that would not open anyway is the more useful thing to hear about than a full table. */
static int claim_or_explain(const Taps *taps, Channel *channel, int cpu, Error *error)
{
    int r = channel_claim(channel, cpu, error);
    if (r != -EBUSY)
        return r;
    error_format(error, r, "cannot sample %s: %s", channel->event.name, error->text);
    Event trial = channel->event;
    EventTarget target = {taps->options->pid ?: ANY_TASK, cpu};
    TRY(event_try(&trial, event_code_on(&trial, cpu), target, error));
    return r;
}

static int open_channel(Taps *taps, Channel *channel, const TaskList *tasks, Error *error)
{
    const RecordingOptions *options = taps->options;
    if (count_rings(taps, channel) == 0) {
        error_format(error, 0, "none of the chosen CPUs is online and has %s", channel->event.name);
        return options->always_on ? log_warning(0, "%s; waiting for one", error->text) : -ENXIO;
    }

    for (int cpu = 0; cpu < taps->cpu_count; cpu++) {
        if (!should_open(taps, channel, cpu))
            continue;
        Tap *tap = &channel->taps[cpu];
        tap->epoch = machine_cpu_epoch(taps->machine, cpu);
        int r = claim_or_explain(taps, channel, cpu, error);
        bool waits = r == -EBUSY && options->always_on;
        if (r >= 0)
            r = channel_open(channel, cpu, tasks, options->on_exec, error);
        bool absent = r == -ENXIO || (r == -EOPNOTSUPP && !is_online(taps, cpu));
        if (r < 0 && !waits && !absent)
            return r;
    }
    return 0;
}

static int open_channels(Taps *taps, Error *error)
{
    const RecordingOptions *options = taps->options;
    AUTO_VEC TaskList tasks = {0};
    if (options->pid != 0)
        TRY(tasks_list(options->pid, options->on_exec, &tasks, error));
    VEC_FOREACH (channel, &taps->channels)
        TRY(open_channel(taps, channel, options->pid != 0 ? &tasks : NULL, error));
    return 0;
}

/* A ring's watermark is fixed when its event opens, so smaller rings mean starting over. */
static int open_as_large_as_fits(Taps *taps, Error *error)
{
    size_rings(taps);
    for (bool shrunk = false;; shrunk = true) {
        Error cause = {0};
        int r = open_channels(taps, &cause);
        if (r >= 0 && shrunk && taps->options->always_on)
            log_info(
                "the rings were made smaller, to fit RLIMIT_MEMLOCK; raise it if samples are lost");
        if (r >= 0)
            return 0;
        if (r != -ENOBUFS || !shrink_rings(taps))
            return ERROR(error, r, "%s", error_text(&cause, r));
        VEC_FOREACH (channel, &taps->channels)
            for (int cpu = 0; cpu < taps->cpu_count; cpu++)
                channel_close(channel, cpu);
    }
}

static int open_late(Taps *taps, Channel *channel, int cpu, Error *error)
{
    TRY(channel_claim(channel, cpu, error));
    pid_t pid = taps->options->pid;
    AUTO_VEC TaskList tasks = {0};
    if (pid != 0)
        TRY(tasks_list(pid, false, &tasks, error));
    int r;
    do
        r = channel_open(channel, cpu, pid != 0 ? &tasks : NULL, false, error);
    while (r == -ENOBUFS && channel_shrink_rings(channel));
    return r;
}

static void follow_cpu(Taps *taps, Channel *channel, int cpu)
{
    Tap *tap = &channel->taps[cpu];
    uint64_t epoch = machine_cpu_epoch(taps->machine, cpu);
    bool restarted = epoch != tap->epoch;
    bool whole_cpu = taps->options->pid == 0;
    tap->epoch = epoch;
    if (restarted && whole_cpu)
        channel_close(channel, cpu);
    if (epoch == 0 || tap->fds.count > 0 || !channel_wants(channel, cpu) ||
        !(whole_cpu || restarted))
        return;

    Error error = {0};
    int r = open_late(taps, channel, cpu, &error);
    if (r < 0 && r != tap->failure && r != -ENXIO)
        log_warning(r, "%s has to do without %s on CPU %d for now: %s", taps->holder,
                    channel->event.name, cpu, error_text(&error, r));
    tap->failure = r;
}

static void publish(Taps *taps, Channel *channel, int cpu)
{
    Tap *tap = &channel->taps[cpu];
    if (is_online(taps, cpu) && tap->fds.count == 0 && channel_wants(channel, cpu))
        cpuset_add(&channel->told.unsampled, cpu);
    else
        cpuset_remove(&channel->told.unsampled, cpu);
    if (tap->ring)
        taps->sink.add_ring(taps->sink.context, TAKE(tap->ring));
}

static void on_machine_changed(MachineWatcher *watcher)
{
    Taps *taps = CONTAINER_OF(watcher, Taps, watcher);
    VEC_FOREACH (channel, &taps->channels) {
        for (int cpu = 0; cpu < taps->cpu_count; cpu++) {
            follow_cpu(taps, channel, cpu);
            publish(taps, channel, cpu);
        }
    }
}

static void on_kernel_modules_changed(MachineWatcher *watcher)
{
    const TapsSink *sink = &CONTAINER_OF(watcher, Taps, watcher)->sink;
    sink->kernel_modules_changed(sink->context);
}

int taps_new(Taps **out, Machine *machine, const RecordingOptions *options, const char *holder,
             const TapsSink *sink, Error *error)
{
    CLEANUP(taps_freep) Taps *taps = malloc(sizeof(*taps));
    if (!taps)
        return -ENOMEM;
    *taps = (Taps){
        .watcher = {.changed = on_machine_changed,
                    .kernel_modules_changed = on_kernel_modules_changed},
        .machine = machine,
        .options = options,
        .sink = *sink,
        .holder = strdup(holder),
        .cpu_count = machine_counters(machine)->cpu_count,
    };
    if (!taps->holder)
        return -ENOMEM;

    machine_refresh(machine);
    TRY(check_cpus(options, taps->cpu_count, error));
    TRY(add_channels(taps, error));
    if (taps->event_count > 0)
        TRY(open_as_large_as_fits(taps, error));

    VEC_FOREACH (channel, &taps->channels) {
        channel->running |= options->on_exec;
        if (options->always_on && channel->told.note[0] != '\0')
            log_warning(0, "%s: %s", channel->told.name, channel->told.note);
    }
    machine_watch(machine, &taps->watcher);
    on_machine_changed(&taps->watcher);
    *out = TAKE(taps);
    return 0;
}

int taps_enable(Taps *taps)
{
    VEC_FOREACH (channel, &taps->channels)
        if (!channel->running)
            TRY(channel_start(channel));
    return 0;
}

void taps_free(Taps *taps)
{
    if (!taps)
        return;
    machine_unwatch(&taps->watcher);
    VEC_FOREACH (channel, &taps->channels)
        channel_deinit(channel);
    machine_tell_watchers(taps->machine);
    VEC_DEINIT(&taps->channels);
    free(taps->holder);
    free(taps);
}

size_t taps_event_count(const Taps *taps)
{
    return taps->event_count;
}

const TapsEvent *taps_event(const Taps *taps, size_t index)
{
    return &taps->channels.items[index].told;
}

int taps_check(const RecordingOptions *options, bool try_open, Error *error)
{
    CLEANUP(pmus_deinit) Pmus pmus;
    AUTO_VEC EventList events = {0};
    TRY(pmus_init(&pmus, SYSFS, error));
    TRY(check_cpus(options, TRY(pmus_count_cpus(&pmus, error)), error));
    TRY(parse_events(&pmus, options, &events, error));
    VEC_FOREACH (event, &events)
        if (try_open)
            TRY(event_try_anywhere(&pmus, event, ANY_TASK, error));
    return 0;
}
