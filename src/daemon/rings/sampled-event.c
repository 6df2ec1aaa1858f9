#include "daemon/rings/sampled-event.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/units.h"
#include "common/profile/profile.h"
#include "daemon/events/open.h"
#include "daemon/rings/clock-period.h"

enum {
    CLOCK_MAX_HZ = 100000,       /* the kernel's timer goes no faster, whatever the period says */
    UNKNOWN_RATE_HZ = 4000,      /* assumed of a period that is not a time, to size the rings */
    SIDEBAND_RECORD_BYTES = 4300 /* a mapping with the longest path */
};

static int cpu_count(const SampledEvent *sampled)
{
    return machine_counters(sampled->machine)->cpu_count;
}

static bool is_sideband(const SampledEvent *sampled)
{
    return sampled->index == RING_SIDEBAND;
}

/* The rate that is asked for in samples a second, or 0 for a period that is not a time. */
static uint64_t rate_hz(const SampledEvent *sampled)
{
    const EventInfo *info = &sampled->info;
    if (info->period == 0 || !event_is_clock(&sampled->event))
        return info->frequency_hz;
    return (NS_PER_S + info->period - 1) / info->period;
}

static uint64_t max_rate_hz(const SampledEvent *sampled)
{
    long limit = event_sysctl("max_sample_rate", CLOCK_MAX_HZ);
    return (uint64_t)MAX(event_is_clock(&sampled->event) ? MIN(limit, CLOCK_MAX_HZ) : limit, 1);
}

static void decide_rate(SampledEvent *sampled)
{
    EventInfo *info = &sampled->info;
    const struct perf_event_attr *own = &sampled->event.codes[0].attr;
    if (own->sample_period != 0) {
        *(own->freq ? &info->frequency_hz : &info->period) = own->sample_period;
    } else {
        info->frequency_hz = sampled->options->frequency_hz;
        info->period = sampled->options->period;
    }

    uint64_t max_hz = max_rate_hz(sampled);
    uint64_t asked_hz = rate_hz(sampled);
    if (asked_hz <= max_hz)
        return;
    if (info->period != 0)
        info->period = (NS_PER_S + max_hz - 1) / max_hz;
    else
        info->frequency_hz = max_hz;
    snprintf(info->note, sizeof(info->note),
             "the rate was lowered from %" PRIu64 " Hz to %" PRIu64 " Hz, the most that "
             "kernel.perf_event_max_sample_rate allows",
             asked_hz, max_hz);
}

/* For other events than clocks the kernel keeps adjusting the period, so they cannot alias. */
static void set_rate(const SampledEvent *sampled, struct perf_event_attr *attr)
{
    const EventInfo *info = &sampled->info;
    if (info->period != 0) {
        attr->sample_period = info->period;
    } else if (event_is_clock(&sampled->event)) {
        attr->sample_period = clock_period_ns(info->frequency_hz, max_rate_hz(sampled));
    } else {
        attr->freq = true;
        attr->sample_freq = info->frequency_hz;
    }
}

static void lay_out(SampledEvent *sampled)
{
    struct perf_event_attr *layout = &sampled->layout;
    if (is_sideband(sampled)) {
        ring_configure_sideband(layout);
    } else {
        set_rate(sampled, layout);
        ring_configure_samples(layout, sampled->options);
    }
    event_drop_unsupported(layout);
}

int sampled_event_init(SampledEvent *sampled, const char *holder)
{
    sampled->process_pmc = NO_COUNTER;
    sampled->cpus = calloc((size_t)cpu_count(sampled), sizeof(*sampled->cpus));
    if (!sampled->cpus)
        return -ENOMEM;
    for (int cpu = 0; cpu < cpu_count(sampled); cpu++)
        sampled->cpus[cpu].pmc = NO_COUNTER;

    const RecordingPolicy *policy = sampled->options->policy;
    sampled->holder = (CounterHolder){
        .event = sampled->event.name,
        .owner = holder,
        .remedy = policy->how_to_free,
        .sampling = true,
        .running = sampled->options->on_exec,
        .is_public = policy->events_are_public,
    };
    sampled->info.name = sampled->event.name;
    sampled->info.unit = event_is_clock(&sampled->event) ? UNIT_NANOSECONDS : UNIT_EVENTS;
    sampled->running = is_sideband(sampled);
    if (!is_sideband(sampled))
        decide_rate(sampled);
    lay_out(sampled);
    return 0;
}

void sampled_event_deinit(SampledEvent *sampled)
{
    CounterTable *table = machine_counters(sampled->machine);
    for (int cpu = 0; sampled->cpus && cpu < table->cpu_count; cpu++) {
        sampled_event_close(sampled, cpu);
        if (sampled->cpus[cpu].pmc != NO_COUNTER)
            counter_table_release(table, cpu, sampled->cpus[cpu].pmc);
    }
    if (sampled->process_pmc != NO_COUNTER)
        counter_table_release(table, EVERY, sampled->process_pmc);
    free(sampled->cpus);
}

bool sampled_event_wants(const SampledEvent *sampled, int cpu)
{
    const CpuSet *cpus = &sampled->options->cpus;
    bool chosen = cpuset_has(cpus, cpu) || cpuset_next(cpus, 0) < 0;
    return is_sideband(sampled) || (chosen && event_code_on(&sampled->event, cpu));
}

void sampled_event_size_rings(SampledEvent *sampled, size_t ring_count, size_t budget_bytes)
{
    if (is_sideband(sampled)) {
        sampled->demand = (RingDemand){.record_bytes = SIDEBAND_RECORD_BYTES};
        sampled->ring_bytes = ring_size_for_sideband(ring_count, budget_bytes);
    } else {
        sampled->demand =
            (RingDemand){ring_sample_bytes(sampled->options), rate_hz(sampled) ?: UNKNOWN_RATE_HZ,
                         ring_count, budget_bytes};
        sampled->ring_bytes = ring_size_for_samples(sampled->demand);
    }
    sampled->least_ring_bytes = ring_size_least(sampled->demand.record_bytes);
}

bool sampled_event_shrink_rings(SampledEvent *sampled)
{
    if (sampled->ring_bytes <= sampled->least_ring_bytes)
        return false;
    sampled->ring_bytes /= 2;
    return true;
}

static int *counter_for(SampledEvent *sampled, int cpu)
{
    return sampled->options->pid != 0 ? &sampled->process_pmc : &sampled->cpus[cpu].pmc;
}

int sampled_event_claim(SampledEvent *sampled, int cpu, Error *error)
{
    int *pmc = counter_for(sampled, cpu);
    if (is_sideband(sampled) || *pmc != NO_COUNTER)
        return 0;
    CounterClaim claim = {
        .cpu = sampled->options->pid != 0 ? EVERY : cpu,
        .pmc = EVERY,
        .hardware = sampled->event.hardware,
        .holder = &sampled->holder,
    };
    *pmc = TRY(counter_table_claim(machine_counters(sampled->machine), &claim, error));
    return 0;
}

static struct perf_event_attr attr_for(const SampledEvent *sampled, int cpu, bool on_exec)
{
    const struct perf_event_attr *code = &event_code_on(&sampled->event, cpu)->attr;
    uint64_t max_hz = max_rate_hz(sampled);
    struct perf_event_attr attr = sampled->layout;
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
    attr.enable_on_exec = on_exec && !is_sideband(sampled);
    attr.watermark = true;
    bool prompt = is_sideband(sampled) && !sampled->options->policy->batches_wakeups;
    attr.wakeup_watermark = prompt ? 1 : ring_watermark_bytes(sampled->ring_bytes, sampled->demand);
    return attr;
}

static int explain_no_room(const SampledEvent *sampled, Error *error)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    return ERROR(error, -ENOBUFS,
                 "cannot lock rings of even %s: RLIMIT_MEMLOCK is %s, and "
                 "kernel.perf_event_mlock_kb adds %ld KB a CPU; raise one (\"ulimit -l\", "
                 "LimitMEMLOCK=), grant CAP_IPC_LOCK, or ask for fewer events or for -g fp",
                 units_format_size(sampled->ring_bytes).text,
                 limit.rlim_cur == RLIM_INFINITY ? "unlimited"
                                                 : units_format_size(limit.rlim_cur).text,
                 event_sysctl("mlock_kb", 0));
}

static int map_ring(SampledEvent *sampled, int cpu, const struct perf_event_attr *attr,
                    Error *error)
{
    CpuEvent *per_cpu = &sampled->cpus[cpu];
    RingLabel label = {.event = sampled->index, .cpu = cpu, .pmc = *counter_for(sampled, cpu)};
    AUTO_CLOSE int fd = SYS(fcntl(per_cpu->fds.items[0], F_DUPFD_CLOEXEC, 0));
    int r = fd < 0 ? fd : ring_new(&per_cpu->ring, fd, attr, sampled->ring_bytes, label);
    if (r == -EPERM || r == -ENOMEM)
        return explain_no_room(sampled, error);
    if (r >= 0)
        take_fd(&fd);

    for (size_t i = 1; i < per_cpu->fds.count && r >= 0; i++)
        r = SYS(ioctl(per_cpu->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT, per_cpu->fds.items[0]));
    if (r >= 0)
        return 0;
    event_explain_descriptors(r, error);
    return ERROR(error, r, "cannot map a ring for %s on CPU %d: %s", sampled->event.name, cpu,
                 error->text);
}

/* A tracepoint takes no such program. Ids rise as events open, so no two rings' ranges overlap. */
static void attach_program(const SampledEvent *sampled, CpuEvent *per_cpu)
{
    const Descriptors *fds = &per_cpu->fds;
    VEC_FOREACH (fd, fds)
        ioctl(*fd, PERF_EVENT_IOC_SET_BPF, sampled->program_fd);
    ioctl(fds->items[0], PERF_EVENT_IOC_ID, &per_cpu->ring->first_event_id);
    ioctl(fds->items[fds->count - 1], PERF_EVENT_IOC_ID, &per_cpu->ring->last_event_id);
}

static void note_narrowing(SampledEvent *sampled)
{
    char *note = sampled->info.note;
    size_t used = strlen(note);
    snprintf(note + used, sizeof(sampled->info.note) - used,
             "%sonly user space is sampled, as kernel.perf_event_paranoid is %ld",
             used > 0 ? "; " : "", event_sysctl("paranoid", 2));
}

int sampled_event_open(SampledEvent *sampled, int cpu, const TaskList *tasks, bool on_exec,
                       Error *error)
{
    CpuEvent *per_cpu = &sampled->cpus[cpu];
    struct perf_event_attr attr = attr_for(sampled, cpu, on_exec);
    bool was_narrowed = sampled->event.narrowed;
    int r = descriptors_open(&per_cpu->fds, &sampled->event, &attr, tasks, cpu, error);
    if (sampled->event.narrowed && !was_narrowed)
        note_narrowing(sampled);
    if (r >= 0)
        r = map_ring(sampled, cpu, &attr, error);
    if (r >= 0 && sampled->program_fd >= 0)
        attach_program(sampled, per_cpu);
    if (r >= 0 && sampled->running)
        r = descriptors_switch(&per_cpu->fds, true);
    if (r < 0)
        sampled_event_close(sampled, cpu);
    return r;
}

void sampled_event_close(SampledEvent *sampled, int cpu)
{
    CpuEvent *per_cpu = &sampled->cpus[cpu];
    descriptors_deinit(&per_cpu->fds);
    if (per_cpu->ring)
        ring_free(TAKE(per_cpu->ring));
}

int sampled_event_start(SampledEvent *sampled)
{
    sampled->running = sampled->holder.running = true;
    for (int cpu = 0; cpu < cpu_count(sampled); cpu++)
        TRY(descriptors_switch(&sampled->cpus[cpu].fds, true));
    return 0;
}
