#include "daemon/rings/event-set.h"

#include "common/base/log.h"
#include "common/base/units.h"
#include "daemon/events/parse.h"

struct EventSet {
    MachineWatcher watcher;
    Machine *machine;
    const RecordingOptions *options;
    EventSetSink sink;
    char *holder;
    int cpu_count;
    size_t ring_bytes; /* as counted in the machine's RingMemory */

    size_t event_count;
    VEC(SampledEvent) events; /* the side-band event is last; they never move in memory */
};

DEFINE_CLEANUP(EventSet, event_set_free)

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

static int add_event(EventSet *set, int index, const Event *event)
{
    SampledEvent sampled = {.machine = set->machine,
                            .options = set->options,
                            .index = index,
                            .event = *event,
                            .program_fd = index == RING_SIDEBAND ? -1 : set->sink.program_fd};
    TRY(VEC_PUSH(&set->events, sampled));
    return sampled_event_init(&set->events.items[set->events.count - 1], set->holder);
}

static int add_events(EventSet *set, Error *error)
{
    AUTO_VEC EventList events = {0};
    TRY(parse_events(machine_pmus(set->machine), set->options, &events, error));
    if (events.count == 0)
        return 0;

    TRY(VEC_RESERVE(&set->events, events.count + 1));
    for (size_t i = 0; i < events.count; i++)
        TRY(add_event(set, (int)i, &events.items[i]));
    set->event_count = events.count;

    Event sideband = {.name = "the record of processes", .code_count = 1, .modes_given = true};
    sideband.codes[0].attr = (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                      .config = PERF_COUNT_SW_DUMMY,
                                                      .exclude_kernel = true,
                                                      .exclude_hv = true};
    return add_event(set, RING_SIDEBAND, &sideband);
}

static bool is_online(const EventSet *set, int cpu)
{
    return machine_cpu_generation(set->machine, cpu) != 0;
}

/*
 * A task's events outlast a CPU's absence, and only those that are open are inherited. So process
 * scope opens on offline CPUs too.
 */
static bool should_open(const EventSet *set, const SampledEvent *sampled, int cpu)
{
    bool early = set->options->pid != 0 && machine_cpu_is_present(set->machine, cpu);
    return (is_online(set, cpu) || early) && sampled_event_wants(sampled, cpu);
}

static size_t count_rings(const EventSet *set, const SampledEvent *sampled)
{
    size_t count = 0;
    for (int cpu = 0; cpu < set->cpu_count; cpu++)
        count += should_open(set, sampled, cpu);
    return count;
}

static size_t total_ring_bytes(const EventSet *set)
{
    size_t bytes = 0;
    VEC_FOREACH (sampled, &set->events)
        bytes += sampled->ring_bytes * count_rings(set, sampled);
    return bytes;
}

static void account_for_rings(EventSet *set, size_t bytes)
{
    RingMemory *memory = machine_ring_memory(set->machine);
    size_t change = bytes - set->ring_bytes;
    memory->bytes += change;
    if (!set->options->policy->has_own_ring_budget)
        memory->client_bytes += change;
    set->ring_bytes = bytes;
}

/* A client takes at most half of what the clients have left, so that the next one finds room. */
static int size_rings(EventSet *set, Error *error)
{
    bool is_client = !set->options->policy->has_own_ring_budget;
    size_t shared_bytes = 2 * ring_budget_bytes(set->cpu_count);
    size_t used_bytes = is_client ? machine_ring_memory(set->machine)->client_bytes : 0;
    size_t left_bytes = shared_bytes - MIN(used_bytes, shared_bytes);

    size_t sample_rings = 0;
    for (size_t i = 0; i < set->event_count; i++)
        sample_rings += count_rings(set, &set->events.items[i]);
    VEC_FOREACH (sampled, &set->events) {
        size_t count = sampled->index == RING_SIDEBAND ? count_rings(set, sampled) : sample_rings;
        sampled_event_size_rings(sampled, count, left_bytes / 2);
    }

    if (total_ring_bytes(set) <= left_bytes)
        return 0;
    return ERROR(error, -ENOBUFS,
                 "even the smallest rings would lock %s, and %s is left of the %s that rings may "
                 "take; ask for fewer events or CPUs or for -g fp%s",
                 units_format_size(total_ring_bytes(set)).text, units_format_size(left_bytes).text,
                 units_format_size(shared_bytes).text,
                 used_bytes > 0 ? ", or wait for another recording to end" : "");
}

/* Halves the largest rings that can still shrink. Returns false if none can. */
static bool shrink_rings(EventSet *set)
{
    size_t largest = 0;
    VEC_FOREACH (sampled, &set->events)
        if (sampled->ring_bytes > sampled->least_ring_bytes)
            largest = MAX(largest, sampled->ring_bytes);
    VEC_FOREACH (sampled, &set->events)
        if (sampled->ring_bytes == largest)
            sampled_event_shrink_rings(sampled);
    return largest > 0;
}

/* If no counter is free and the event would not open anyway, the error gives the second cause. */
static int claim_or_explain(const EventSet *set, SampledEvent *sampled, int cpu, Error *error)
{
    int r = sampled_event_claim(sampled, cpu, error);
    if (r != -EBUSY)
        return r;
    error_format(error, r, "cannot sample %s: %s", sampled->event.name, error->text);
    Event trial = sampled->event;
    EventTarget target = {set->options->pid ?: ANY_TASK, cpu};
    TRY(event_try(&trial, event_code_on(&trial, cpu), target, error));
    return r;
}

static int open_event(EventSet *set, SampledEvent *sampled, const TaskList *tasks, Error *error)
{
    const RecordingOptions *options = set->options;
    if (count_rings(set, sampled) == 0) {
        error_format(error, 0, "none of the chosen CPUs is online and has %s", sampled->event.name);
        return options->policy->waits_for_counters
                   ? log_warning(0, "%s; waiting for one", error->text)
                   : -ENXIO;
    }

    for (int cpu = 0; cpu < set->cpu_count; cpu++) {
        if (!should_open(set, sampled, cpu))
            continue;
        CpuEvent *per_cpu = &sampled->cpus[cpu];
        per_cpu->generation = machine_cpu_generation(set->machine, cpu);
        int r = claim_or_explain(set, sampled, cpu, error);
        bool waits = r == -EBUSY && options->policy->waits_for_counters;
        if (r >= 0)
            r = sampled_event_open(sampled, cpu, tasks, options->on_exec, error);
        bool absent = r == -ENXIO || (r == -EOPNOTSUPP && !is_online(set, cpu));
        if (r < 0 && !waits && !absent)
            return r;
    }
    return 0;
}

static int open_events(EventSet *set, Error *error)
{
    const RecordingOptions *options = set->options;
    AUTO_VEC TaskList tasks = {0};
    if (options->pid != 0)
        TRY(tasks_list(options->pid, options->on_exec, &tasks, error));
    VEC_FOREACH (sampled, &set->events)
        TRY(open_event(set, sampled, options->pid != 0 ? &tasks : NULL, error));
    return 0;
}

/* A ring's watermark is fixed when its event opens, so smaller rings mean starting over. */
static int open_as_large_as_fits(EventSet *set, Error *error)
{
    TRY(size_rings(set, error));
    for (bool shrunk = false;; shrunk = true) {
        Error cause = {0};
        int r = open_events(set, &cause);
        if (r >= 0 && shrunk && set->options->policy->logs_notes)
            log_info(
                "the rings were made smaller, to fit RLIMIT_MEMLOCK; raise it if samples are lost");
        if (r >= 0)
            return 0;
        if (r != -ENOBUFS || !shrink_rings(set))
            return ERROR(error, r, "%s", error_text(&cause, r));
        VEC_FOREACH (sampled, &set->events)
            for (int cpu = 0; cpu < set->cpu_count; cpu++)
                sampled_event_close(sampled, cpu);
    }
}

static int open_late(EventSet *set, SampledEvent *sampled, int cpu, Error *error)
{
    TRY(sampled_event_claim(sampled, cpu, error));
    pid_t pid = set->options->pid;
    AUTO_VEC TaskList tasks = {0};
    if (pid != 0)
        TRY(tasks_list(pid, false, &tasks, error));
    int r;
    do
        r = sampled_event_open(sampled, cpu, pid != 0 ? &tasks : NULL, false, error);
    while (r == -ENOBUFS && sampled_event_shrink_rings(sampled));
    return r;
}

static void follow_cpu(EventSet *set, SampledEvent *sampled, int cpu)
{
    CpuEvent *per_cpu = &sampled->cpus[cpu];
    uint64_t generation = machine_cpu_generation(set->machine, cpu);
    bool restarted = generation != per_cpu->generation;
    bool whole_cpu = set->options->pid == 0;
    per_cpu->generation = generation;
    if (restarted && whole_cpu)
        sampled_event_close(sampled, cpu);
    if (generation == 0 || per_cpu->fds.count > 0 || !sampled_event_wants(sampled, cpu) ||
        !(whole_cpu || restarted))
        return;

    Error error = {0};
    int r = open_late(set, sampled, cpu, &error);
    if (r < 0 && r != per_cpu->failure && r != -ENXIO)
        log_warning(r, "%s has to do without %s on CPU %d for now: %s", set->holder,
                    sampled->event.name, cpu, error_text(&error, r));
    per_cpu->failure = r;
}

static void publish(EventSet *set, SampledEvent *sampled, int cpu)
{
    CpuEvent *per_cpu = &sampled->cpus[cpu];
    if (is_online(set, cpu) && per_cpu->fds.count == 0 && sampled_event_wants(sampled, cpu))
        cpuset_add(&sampled->info.unsampled, cpu);
    else
        cpuset_remove(&sampled->info.unsampled, cpu);
    if (per_cpu->ring)
        set->sink.add_ring(set->sink.context, TAKE(per_cpu->ring));
}

static void on_machine_changed(MachineWatcher *watcher)
{
    EventSet *set = CONTAINER_OF(watcher, EventSet, watcher);
    CpuSet unsampled = {0};
    VEC_FOREACH (sampled, &set->events) {
        for (int cpu = 0; cpu < set->cpu_count; cpu++) {
            follow_cpu(set, sampled, cpu);
            publish(set, sampled, cpu);
        }
        if (sampled->index != RING_SIDEBAND)
            cpuset_add_all(&unsampled, &sampled->info.unsampled);
    }
    set->sink.set_unsampled(set->sink.context, &unsampled);
    account_for_rings(set, total_ring_bytes(set));
}

static void on_kernel_modules_changed(MachineWatcher *watcher)
{
    const EventSetSink *sink = &CONTAINER_OF(watcher, EventSet, watcher)->sink;
    sink->kernel_modules_changed(sink->context);
}

int event_set_new(EventSet **out, Machine *machine, const RecordingOptions *options,
                  const char *holder, const EventSetSink *sink, Error *error)
{
    CLEANUP(event_set_freep) EventSet *set = malloc(sizeof(*set));
    if (!set)
        return -ENOMEM;
    *set = (EventSet){
        .watcher = {.changed = on_machine_changed,
                    .kernel_modules_changed = on_kernel_modules_changed},
        .machine = machine,
        .options = options,
        .sink = *sink,
        .holder = strdup(holder),
        .cpu_count = machine_counters(machine)->cpu_count,
    };
    if (!set->holder)
        return -ENOMEM;

    machine_refresh(machine);
    TRY(check_cpus(options, set->cpu_count, error));
    TRY(add_events(set, error));
    if (set->event_count > 0)
        TRY(open_as_large_as_fits(set, error));

    VEC_FOREACH (sampled, &set->events) {
        sampled->running |= options->on_exec;
        if (options->policy->logs_notes && sampled->info.note[0] != '\0')
            log_warning(0, "%s: %s", sampled->info.name, sampled->info.note);
    }
    machine_watch(machine, &set->watcher);
    on_machine_changed(&set->watcher);
    *out = TAKE(set);
    return 0;
}

int event_set_enable(EventSet *set)
{
    VEC_FOREACH (sampled, &set->events)
        if (!sampled->running)
            TRY(sampled_event_start(sampled));
    return 0;
}

void event_set_free(EventSet *set)
{
    if (!set)
        return;
    machine_unwatch(&set->watcher);
    account_for_rings(set, 0);
    VEC_FOREACH (sampled, &set->events)
        sampled_event_deinit(sampled);
    machine_notify_watchers(set->machine);
    VEC_DEINIT(&set->events);
    free(set->holder);
    free(set);
}

size_t event_set_count(const EventSet *set)
{
    return set->event_count;
}

const EventInfo *event_set_info(const EventSet *set, size_t index)
{
    return &set->events.items[index].info;
}

int event_set_check(const RecordingOptions *options, bool try_open, Error *error)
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
