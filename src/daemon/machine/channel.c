#include "daemon/machine/channel.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/profile/profile.h"
#include "daemon/events/open.h"
#include "daemon/machine/ring-sizes.h"

enum {
    CLOCK_MAX_HZ = 100000,     /* the kernel's timer goes no faster, whatever the period says */
    UNKNOWN_RATE_HZ = 4000,    /* assumed of a period that is not a time, to size the rings */
    CHANGE_RECORD_BYTES = 4300 /* a mapping with the longest path */
};

static int cpu_count(const Channel *channel)
{
    return machine_counters(channel->machine)->cpu_count;
}

static bool is_changes(const Channel *channel)
{
    return channel->index == RING_OF_CHANGES;
}

/* The rate that is asked for in samples a second, or 0 where only the event's course can tell. */
static uint64_t rate_hz(const Channel *channel)
{
    const TapsEvent *told = &channel->told;
    if (told->period == 0 || !event_is_clock(&channel->event))
        return told->frequency_hz;
    return (NS_PER_S + told->period - 1) / told->period;
}

static uint64_t max_rate_hz(const Channel *channel)
{
    long limit = event_sysctl("max_sample_rate", CLOCK_MAX_HZ);
    return (uint64_t)MAX(event_is_clock(&channel->event) ? MIN(limit, CLOCK_MAX_HZ) : limit, 1);
}

static void decide_rate(Channel *channel)
{
    TapsEvent *told = &channel->told;
    const struct perf_event_attr *own = &channel->event.codes[0].attr;
    if (own->sample_period != 0) {
        *(own->freq ? &told->frequency_hz : &told->period) = own->sample_period;
    } else {
        told->frequency_hz = channel->options->frequency_hz;
        told->period = channel->options->period;
    }

    uint64_t max_hz = max_rate_hz(channel);
    uint64_t asked_hz = rate_hz(channel);
    if (asked_hz <= max_hz)
        return;
    if (told->period != 0)
        told->period = (NS_PER_S + max_hz - 1) / max_hz;
    else
        told->frequency_hz = max_hz;
    snprintf(told->note, sizeof(told->note),
             "the rate was lowered from %" PRIu64 " Hz to %" PRIu64 " Hz, the most that "
             "kernel.perf_event_max_sample_rate allows",
             asked_hz, max_hz);
}

static void lay_out(Channel *channel)
{
    struct perf_event_attr *layout = &channel->layout;
    if (is_changes(channel)) {
        ring_configure_changes(layout);
    } else {
        layout->freq = channel->told.frequency_hz != 0;
        layout->sample_period = channel->told.frequency_hz ?: channel->told.period;
        ring_configure_samples(layout, channel->options);
    }
    event_drop_unsupported(layout);
}

int channel_init(Channel *channel, const char *holder)
{
    channel->process_pmc = NO_COUNTER;
    channel->taps = calloc((size_t)cpu_count(channel), sizeof(*channel->taps));
    if (!channel->taps)
        return -ENOMEM;
    for (int cpu = 0; cpu < cpu_count(channel); cpu++)
        channel->taps[cpu].pmc = NO_COUNTER;

    bool always_on = channel->options->always_on;
    channel->holder = (CounterHolder){
        .event = channel->event.name,
        .owner = holder,
        .remedy = always_on ? "\"perfsnap pause\" frees it" : "it is free once that recording ends",
        .sampling = true,
        .running = channel->options->on_exec,
        .is_public = always_on,
    };
    channel->told.name = channel->event.name;
    channel->told.unit = event_is_clock(&channel->event) ? UNIT_NANOSECONDS : UNIT_EVENTS;
    channel->running = is_changes(channel);
    if (!is_changes(channel))
        decide_rate(channel);
    lay_out(channel);
    return 0;
}

void channel_deinit(Channel *channel)
{
    CounterTable *table = machine_counters(channel->machine);
    for (int cpu = 0; channel->taps && cpu < table->cpu_count; cpu++) {
        channel_close(channel, cpu);
        if (channel->taps[cpu].pmc != NO_COUNTER)
            counter_table_release(table, cpu, channel->taps[cpu].pmc);
    }
    if (channel->process_pmc != NO_COUNTER)
        counter_table_release(table, EVERY, channel->process_pmc);
    free(channel->taps);
}

bool channel_wants(const Channel *channel, int cpu)
{
    const CpuSet *cpus = &channel->options->cpus;
    bool chosen = cpuset_has(cpus, cpu) || cpuset_next(cpus, 0) < 0;
    return is_changes(channel) || (chosen && event_code_on(&channel->event, cpu));
}

void channel_size_rings(Channel *channel, size_t ring_count)
{
    RingDemand demand = {
        .record_bytes =
            is_changes(channel) ? CHANGE_RECORD_BYTES : ring_sample_bytes(channel->options),
        .records_per_s = rate_hz(channel) ?: UNKNOWN_RATE_HZ,
        .ring_count = ring_count,
    };
    channel->least_ring_bytes = ring_size_least(demand.record_bytes);
    channel->ring_bytes =
        is_changes(channel) ? ring_size_for_changes(ring_count) : ring_size_for_samples(demand);
}

bool channel_shrink_rings(Channel *channel)
{
    if (channel->ring_bytes <= channel->least_ring_bytes)
        return false;
    channel->ring_bytes /= 2;
    return true;
}

static int *counter_for(Channel *channel, int cpu)
{
    return channel->options->pid != 0 ? &channel->process_pmc : &channel->taps[cpu].pmc;
}

int channel_claim(Channel *channel, int cpu, Error *error)
{
    int *pmc = counter_for(channel, cpu);
    if (is_changes(channel) || *pmc != NO_COUNTER)
        return 0;
    CounterClaim claim = {
        .cpu = channel->options->pid != 0 ? EVERY : cpu,
        .pmc = EVERY,
        .hardware = channel->event.hardware,
        .holder = &channel->holder,
    };
    *pmc = TRY(counter_table_claim(machine_counters(channel->machine), &claim, error));
    return 0;
}

static struct perf_event_attr attr_for(const Channel *channel, int cpu, bool on_exec)
{
    const struct perf_event_attr *code = &event_code_on(&channel->event, cpu)->attr;
    uint64_t max_hz = max_rate_hz(channel);
    struct perf_event_attr attr = channel->layout;
    attr.type = code->type;
    attr.config = code->config;
    attr.config1 = code->config1;
    attr.config2 = code->config2;
    attr.exclude_user = code->exclude_user;
    attr.exclude_kernel = code->exclude_kernel;
    attr.exclude_callchain_kernel = code->exclude_kernel; /* or newer kernels ask for rights */
    attr.exclude_hv = code->exclude_hv;
    attr.exclude_host = code->exclude_host;
    attr.exclude_guest = code->exclude_guest;
    attr.exclude_idle = code->exclude_idle;
    attr.precise_ip = code->precise_ip;
    attr.pinned = code->pinned;

    /* The kernel lowers its limit by itself when interrupts are slow, also after we started. */
    if (attr.freq)
        attr.sample_freq = MIN(attr.sample_freq, max_hz);
    attr.disabled = true;
    attr.enable_on_exec = on_exec && !is_changes(channel);
    attr.watermark = true;
    bool prompt = is_changes(channel) && !channel->options->always_on;
    attr.wakeup_watermark = prompt ? 1 : ring_size_watermark(channel->ring_bytes);
    return attr;
}

static int explain_no_room(const Channel *channel, Error *error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return ERROR(error, -ENOBUFS,
                 "cannot lock rings of even %s: RLIMIT_MEMLOCK is %s, and "
                 "kernel.perf_event_mlock_kb adds %ld KB a CPU; raise one (\"ulimit -l\", "
                 "LimitMEMLOCK=), grant CAP_IPC_LOCK, or ask for fewer events or for -g fp",
                 units_format_size(channel->ring_bytes).text,
                 limit.rlim_cur == RLIM_INFINITY ? "unlimited"
                                                 : units_format_size(limit.rlim_cur).text,
                 event_sysctl("mlock_kb", 0));
}

static int map_ring(Channel *channel, int cpu, const struct perf_event_attr *attr, Error *error)
{
    Tap *tap = &channel->taps[cpu];
    RingLabel label = {.event = channel->index, .cpu = cpu, .pmc = *counter_for(channel, cpu)};
    AUTO_CLOSE int fd = SYS(fcntl(tap->fds.items[0], F_DUPFD_CLOEXEC, 0));
    int r = fd < 0 ? fd : ring_new(&tap->ring, fd, attr, channel->ring_bytes, label);
    if (r == -EPERM || r == -ENOMEM)
        return explain_no_room(channel, error);
    if (r >= 0)
        take_fd(&fd);

    for (size_t i = 1; i < tap->fds.count && r >= 0; i++)
        r = SYS(ioctl(tap->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT, tap->fds.items[0]));
    if (r >= 0)
        return 0;
    event_explain_descriptors(r, error);
    return ERROR(error, r, "cannot map a ring for %s on CPU %d: %s", channel->event.name, cpu,
                 error->text);
}

static void note_narrowing(Channel *channel)
{
    char *note = channel->told.note;
    size_t used = strlen(note);
    snprintf(note + used, sizeof(channel->told.note) - used,
             "%sonly user space is sampled, as kernel.perf_event_paranoid is %ld",
             used > 0 ? "; " : "", event_sysctl("paranoid", 2));
}

int channel_open(Channel *channel, int cpu, const TaskList *tasks, bool on_exec, Error *error)
{
    Tap *tap = &channel->taps[cpu];
    struct perf_event_attr attr = attr_for(channel, cpu, on_exec);
    bool was_narrowed = channel->event.narrowed;
    int r = descriptors_open(&tap->fds, &channel->event, &attr, tasks, cpu, error);
    if (channel->event.narrowed && !was_narrowed)
        note_narrowing(channel);
    if (r >= 0)
        r = map_ring(channel, cpu, &attr, error);
    if (r >= 0 && channel->running)
        r = descriptors_switch(&tap->fds, true);
    if (r < 0)
        channel_close(channel, cpu);
    return r;
}

void channel_close(Channel *channel, int cpu)
{
    Tap *tap = &channel->taps[cpu];
    descriptors_deinit(&tap->fds);
    if (tap->ring)
        ring_free(TAKE(tap->ring));
}

int channel_start(Channel *channel)
{
    channel->running = channel->holder.running = true;
    for (int cpu = 0; cpu < cpu_count(channel); cpu++)
        TRY(descriptors_switch(&channel->taps[cpu].fds, true));
    return 0;
}
