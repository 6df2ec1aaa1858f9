#include "daemon/counters/allocation.h"

#include <stdio.h>

#include "common/base/log.h"
#include "daemon/counters/descriptors.h"
#include "daemon/events/parse.h"

/*
 * On several kinds of core, a thread's event is opened once for each CPU. Each of these is enabled
 * for as long as the thread runs anywhere, but runs only while the thread is on its CPU.
 */
typedef VEC(Descriptors) Parts;

struct Allocation {
    MachineWatcher watcher;
    Machine *machine;
    Event event;
    int cpu, pmc;
    uint64_t generation; /* of `cpu`, when the event was opened */
    Parts parts;
    Reading earlier; /* from before the CPU was last restarted */
    CounterHolder holder;
    char owner[96], remedy[96];
};

DEFINE_CLEANUP(Allocation, allocation_free)

static void close_parts(Allocation *allocation)
{
    VEC_FOREACH (part, &allocation->parts)
        descriptors_deinit(part);
    VEC_DEINIT(&allocation->parts);
}

static int open_part(Allocation *allocation, const EventCode *code, const TaskList *tasks, int cpu,
                     bool on_exec, Error *error)
{
    struct perf_event_attr attr = code->attr;
    attr.freq = false;
    attr.sample_period = 0;
    attr.precise_ip = 0;
    attr.disabled = true;
    attr.enable_on_exec = on_exec;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;

    TRY(VEC_PUSH(&allocation->parts, (Descriptors){0}));
    Descriptors *part = &allocation->parts.items[allocation->parts.count - 1];
    return descriptors_open(part, &allocation->event, &attr, tasks, cpu, error);
}

static int open_on_cpu(Allocation *allocation, Error *error)
{
    const EventCode *code = event_code_on(&allocation->event, allocation->cpu);
    if (!code)
        return ERROR(error, -EOPNOTSUPP, "%s does not count on CPU %d; try another CPU",
                     allocation->event.name, allocation->cpu);
    TRY(open_part(allocation, code, NULL, allocation->cpu, false, error));
    allocation->generation = machine_cpu_generation(allocation->machine, allocation->cpu);
    return 0;
}

static int open_on_process(Allocation *allocation, const AllocationPlan *plan, Error *error)
{
    const Event *event = &allocation->event;
    AUTO_VEC TaskList tasks = {0};
    TRY(tasks_list(plan->pid, plan->on_exec, &tasks, error));
    if (!event->codes[0].core)
        return open_part(allocation, event->codes, &tasks, ANY_CPU, plan->on_exec, error);

    for (const EventCode *code = event->codes; code < event->codes + event->code_count; code++)
        CPUSET_FOREACH (cpu, &code->core->cpus)
            TRY(open_part(allocation, code, &tasks, cpu, plan->on_exec, error));
    return 0;
}

static int reopen(Allocation *allocation, Error *error)
{
    TRY(allocation_read(allocation, &allocation->earlier));
    close_parts(allocation);
    TRY(open_on_cpu(allocation, error));
    return allocation_switch(allocation, allocation->holder.running);
}

static void on_machine_changed(MachineWatcher *watcher)
{
    Allocation *allocation = CONTAINER_OF(watcher, Allocation, watcher);
    uint64_t generation = machine_cpu_generation(allocation->machine, allocation->cpu);
    if (generation == 0)
        allocation->generation = 0;
    if (generation == allocation->generation)
        return;
    Error error = {0};
    int r = reopen(allocation, &error);
    if (r < 0 && r != -ENXIO)
        log_warning(r, "%s has stopped counting: %s", allocation->owner, error_text(&error, r));
}

static void describe_holder(Allocation *allocation, const AllocationPlan *plan)
{
    char scope[32] = "";
    if (plan->cpu == EVERY)
        snprintf(scope, sizeof(scope), ", which watches process %d", plan->pid);
    snprintf(allocation->owner, sizeof(allocation->owner), "process %d of user %u%s",
             plan->owner_pid, plan->owner_uid, scope);
    snprintf(allocation->remedy, sizeof(allocation->remedy),
             "it is free once process %d releases it or ends", plan->owner_pid);
    allocation->holder = (CounterHolder){
        .event = allocation->event.name,
        .owner = allocation->owner,
        .remedy = allocation->remedy,
        .running = plan->on_exec,
    };
}

int allocation_new(Allocation **out, Machine *machine, const AllocationPlan *plan, Error *error)
{
    CLEANUP(allocation_freep) Allocation *allocation = TRY_ALLOC(malloc(sizeof(*allocation)));
    *allocation = (Allocation){.watcher.changed = on_machine_changed,
                               .machine = machine,
                               .cpu = plan->cpu,
                               .pmc = NO_COUNTER};
    describe_holder(allocation, plan);

    /* Open the event first: "cannot be counted here" is a more useful error than "no counter". */
    CounterTable *table = machine_counters(machine);
    if (plan->cpu != EVERY)
        TRY(counter_table_check_cpu(table, plan->cpu, error));
    TRY(event_parse(machine_pmus(machine), plan->event, &allocation->event, error));
    TRY(plan->cpu == EVERY ? open_on_process(allocation, plan, error)
                           : open_on_cpu(allocation, error));
    CounterClaim claim = {plan->cpu, plan->pmc, allocation->event.hardware, &allocation->holder};
    allocation->pmc = TRY(counter_table_claim(table, &claim, error));

    if (plan->cpu != EVERY)
        machine_watch(machine, &allocation->watcher);
    *out = TAKE(allocation);
    return 0;
}

void allocation_free(Allocation *allocation)
{
    machine_unwatch(&allocation->watcher);
    close_parts(allocation);
    if (allocation->pmc != NO_COUNTER) {
        counter_table_release(machine_counters(allocation->machine), allocation->cpu,
                              allocation->pmc);
        machine_notify_watchers(allocation->machine);
    }
    free(allocation);
}

int allocation_pmc(const Allocation *allocation)
{
    return allocation->pmc;
}

int allocation_switch(Allocation *allocation, bool running)
{
    VEC_FOREACH (part, &allocation->parts)
        TRY(descriptors_switch(part, running));
    allocation->holder.running = running;
    return 0;
}

static int read_part(const Descriptors *part, Reading *sum)
{
    VEC_FOREACH (fd, part) {
        Reading reading; /* as `read_format` lays it out */
        long size = TRY(SYS(read(*fd, &reading, sizeof(reading))));
        if (size != sizeof(reading))
            return -ENODATA; /* a pinned event that lost its counter */
        sum->value += reading.value;
        sum->enabled_ns += reading.enabled_ns;
        sum->running_ns += reading.running_ns;
    }
    return 0;
}

int allocation_read(const Allocation *allocation, Reading *out)
{
    Reading total = allocation->earlier;
    uint64_t enabled_ns = 0;
    VEC_FOREACH (part, &allocation->parts) {
        Reading sum = {0};
        TRY(read_part(part, &sum));
        total.value += sum.value;
        total.running_ns += sum.running_ns;
        enabled_ns = MAX(enabled_ns, sum.enabled_ns);
    }
    /* The parts are read one after another, so their running times can add up to a little more. */
    total.enabled_ns = MAX(total.enabled_ns + enabled_ns, total.running_ns);
    *out = total;
    return 0;
}

bool allocation_is_narrowed(const Allocation *allocation)
{
    return allocation->event.narrowed;
}
