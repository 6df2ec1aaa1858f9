/* The requests about events and counters. */
#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/units.h"
#include "daemon/counters/allocation.h"
#include "daemon/events/parse.h"
#include "daemon/service/requests.h"
#include "daemon/service/service.h"

static void free_allocation(void *allocation)
{
    allocation_free(allocation);
}

/* The table is the real limit: this is 16 events on each of 1,024 CPUs. */
static const HandleKind allocations = {"allocation", 16384, free_allocation};

/* The table refuses NOT_A_NUMBER, so that errors come in the order of pmc_enable(3). */
static int parse_number(const char *word)
{
    uint64_t number;
    return units_parse_number(word, 0, INT_MAX, &number, NULL) < 0 ? NOT_A_NUMBER : (int)number;
}

static int parse_number_or_all(const char *word)
{
    return strcasecmp(word, "all") == 0 ? EVERY : parse_number(word);
}

static void append_cpus(Buffer *line, const char *key, const CpuSet *cpus)
{
    words_append(line, "%s=", key);
    cpuset_format(cpus, line);
}

static const char *state_name(const CounterTable *table, int cpu, int pmc)
{
    const CounterHolder *holder = counter_table_holder(table, cpu, pmc);
    if (holder)
        return holder->running ? "running" : "stopped";
    return counter_table_is_disabled(table, cpu, pmc) ? "disabled" : "free";
}

static void add_counter(Request *request, const CounterTable *table, int cpu, int pmc)
{
    Buffer *row = request_add_row(request);
    words_append(row, "cpu=%d", cpu);
    words_append(row, "pmc=%d", pmc);
    words_append(row, "class=%s", pmc < SOFTWARE_COUNTERS ? "software" : "hardware");
    words_append(row, "state=%s", state_name(table, cpu, pmc));

    const CounterHolder *holder = counter_table_holder(table, cpu, pmc);
    bool trusted = request->peer.level >= LEVEL_USE;
    if (holder && (trusted || holder->is_public))
        words_append(row, "event=%s", holder->event);
    if (holder && trusted) {
        words_append(row, "scope=%s", table->process_holders[pmc] ? "process" : "system");
        words_append(row, "owner=%s", holder->owner);
    }
}

int request_counters(Request *request)
{
    machine_refresh(request->service->machine);
    const CounterTable *table = machine_counters(request->service->machine);
    CpuSet offline = {0};
    for (int cpu = 0; cpu < table->cpu_count; cpu++) {
        if (!table->cpus[cpu].online)
            cpuset_add(&offline, cpu);
        for (int pmc = 0; table->cpus[cpu].online && pmc < counter_table_size(table, cpu); pmc++)
            add_counter(request, table, cpu, pmc);
    }
    if (cpuset_count(&offline) > 0)
        append_cpus(&request->values, "offline", &offline);
    return 0;
}

static void add_found_event(void *request, const ListedEvent *event)
{
    static const char *const answers[] = {
        [OPENS_UNTRIED] = "untried", [OPENS_YES] = "yes", [OPENS_NO] = "no"};
    Buffer *row = request_add_row(request);
    words_append(row, "name=%s", event->name);
    words_append(row, "source=%s", event_source_name(event->source));
    words_append(row, "opens=%s", answers[event->opens]);
    words_append(row, "description=%s", event->description);
}

static void finish_search(void *request, int code)
{
    request_finish(request, code);
}

int request_events(Request *request)
{
    EventSearch search = {
        .pattern = request->arguments.count > 0 ? request->arguments.items[0] : "",
        .trusted = request->peer.level >= LEVEL_USE,
        .found = add_found_event,
        .done = finish_search,
        .context = request,
    };
    if (strlen(search.pattern) > EVENT_NAME_MAX)
        return ERROR(&request->error, -EINVAL, "a pattern has at most %d bytes", EVENT_NAME_MAX);
    int r = event_listing_search(machine_listing(request->service->machine), &search);
    if (r == -EAGAIN)
        return ERROR(&request->error, r, "too many searches are waiting; ask again in a second");
    return r < 0 ? r : REQUEST_DEFERRED;
}

static void add_resolved_event(Request *request, const Event *event)
{
    const CounterTable *table = machine_counters(request->service->machine);
    CpuSet cpus = {0};
    for (int cpu = 0; cpu < table->cpu_count; cpu++)
        if (table->cpus[cpu].online && event_code_on(event, cpu))
            cpuset_add(&cpus, cpu);

    Buffer *row = request_add_row(request);
    words_append(row, "event=%s", event->typed);
    words_append(row, "name=%s", event->name);
    words_append(row, "class=%s", event->hardware ? "hardware" : "software");
    words_append(row, "type=%" PRIu32, event->codes[0].attr.type);
    words_append(row, "config=%" PRIu64, (uint64_t)event->codes[0].attr.config);
    append_cpus(row, "cpus", &cpus);
    if (event_is_clock(event) || event->unit[0] != '\0')
        words_append(row, "unit=%s", event_is_clock(event) ? "nanoseconds" : event->unit);
    if (event->scale > 0)
        words_append(row, "scale=%.17g", event->scale);
}

int request_resolve(Request *request)
{
    machine_refresh(request->service->machine);
    AUTO_VEC EventList events = {0};
    VEC_FOREACH (list, &request->arguments)
        TRY(event_parse_list(machine_pmus(request->service->machine), *list, &events,
                             &request->error));
    VEC_FOREACH (event, &events)
        add_resolved_event(request, event);
    return 0;
}

static void finish_switch(const CounterSwitch *change, int result, const Error *error)
{
    Request *request = change->context;
    if (result > 0)
        log_info("user %u has %s %d counter%s (CPU %s, number %s)", request->peer.uid,
                 change->enabled ? "enabled" : "disabled", result, result == 1 ? "" : "s",
                 request->arguments.items[0], request->arguments.items[1]);
    request->error = *error;
    request_finish(request, MIN(result, 0));
}

static int switch_counters(Request *request, bool enabled)
{
    CounterSwitch change = {
        .cpu = parse_number_or_all(request->arguments.items[0]),
        .pmc = parse_number_or_all(request->arguments.items[1]),
        .enabled = enabled,
        .done = finish_switch,
        .context = request,
    };
    machine_refresh(request->service->machine);
    TRY(counter_switcher_submit(request->service->switcher, change));
    return request_defer_past_hang_up(request);
}

int request_enable(Request *request)
{
    return switch_counters(request, true);
}

int request_disable(Request *request)
{
    return switch_counters(request, false);
}

static int read_scope(Request *request, AllocationPlan *plan)
{
    const char *cpu = words_value(&request->arguments, "cpu");
    const char *pid = words_value(&request->arguments, "pid");
    if (!cpu == !pid)
        return ERROR(&request->error, -EINVAL, "allocate needs either cpu=N or pid=N");
    TRY(request_switch(request, "on_exec", &plan->on_exec));
    if (plan->on_exec && !pid)
        return ERROR(&request->error, -EINVAL, "on_exec= needs pid=");

    plan->cpu = cpu ? parse_number(cpu) : EVERY;
    if (pid && text_equal(pid, "self") && request->peer.pid == 0)
        return ERROR(&request->error, -EXDEV, "the daemon cannot see into your pid namespace");
    if (pid && text_equal(pid, "self"))
        plan->pid = request->peer.pid;
    else if (pid)
        TRY(request_pid(request, &plan->pid));
    return 0;
}

int request_allocate(Request *request)
{
    TRY(request_check_keys(request,
                           (const char *[]){"event", "cpu", "pid", "pmc", "on_exec", NULL}));
    const char *pmc = words_value(&request->arguments, "pmc");
    AllocationPlan plan = {
        .event = words_value(&request->arguments, "event"),
        .pmc = pmc ? parse_number(pmc) : EVERY,
        .owner_uid = request->peer.uid,
        .owner_pid = request->peer.pid,
    };
    if (!plan.event)
        return ERROR(&request->error, -EINVAL, "allocate needs event=NAME");
    TRY(read_scope(request, &plan));
    TRY(request_check_quota(request, &allocations));

    Allocation *allocation;
    machine_refresh(request->service->machine);
    TRY(allocation_new(&allocation, request->service->machine, &plan, &request->error));
    words_append(&request->values, "id=%d", TRY(request_hold(request, &allocations, allocation)));
    words_append(&request->values, "pmc=%d", allocation_pmc(allocation));
    if (allocation_is_narrowed(allocation))
        words_append(&request->values, "user_only=yes");
    return 0;
}

int request_start(Request *request)
{
    void *allocation;
    TRY(request_find_held(request, &allocations, &allocation));
    return allocation_switch(allocation, true);
}

int request_stop(Request *request)
{
    void *allocation;
    TRY(request_find_held(request, &allocations, &allocation));
    return allocation_switch(allocation, false);
}

int request_read(Request *request)
{
    void *allocation;
    TRY(request_find_held(request, &allocations, &allocation));
    Reading reading;
    int r = allocation_read(allocation, &reading);
    if (r == -ENODATA)
        return ERROR(&request->error, r,
                     "the event is pinned, and the PMU had no room for it; leave :D out");
    TRY(r);
    words_append(&request->values, "value=%" PRIu64, reading.value);
    words_append(&request->values, "enabled=%" PRIu64, reading.enabled_ns);
    words_append(&request->values, "running=%" PRIu64, reading.running_ns);
    return 0;
}

int request_release_allocation(Request *request)
{
    void *allocation;
    TRY(request_find_held(request, &allocations, &allocation));
    request_release(request, allocation);
    return 0;
}
