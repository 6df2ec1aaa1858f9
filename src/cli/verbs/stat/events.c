#include "cli/verbs/stat/events.h"

#include <inttypes.h>

#include "common/base/clock.h"

#define DEFAULT_EVENTS                                                                             \
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

void meters_deinit(Meters *meters)
{
    VEC_FOREACH (meter, &meters->list)
        VEC_DEINIT(&meter->cells);
    VEC_DEINIT(&meters->list);
    reply_deinit(&meters->resolved);
    client_deinit(&meters->client);
}

static int ask_about(Meters *meters, const char *verb, const Cell *cell, Reply *reply, Error *error)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    buffer_printf(&request, "%s %" PRIu64, verb, cell->id);
    return client_ask_words(&meters->client, &request, reply, error);
}

static int tell_cells(Meters *meters, const Meter *meter, const char *verb, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    VEC_FOREACH (cell, &meter->cells)
        TRY(ask_about(meters, verb, cell, &reply, error));
    return 0;
}

static int add_cell(Meters *meters, Meter *meter, const char *event, const MeterPlan *plan, int cpu,
                    Error *error)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    words_append(&request, "allocate");
    words_append(&request, "event=%s", event);
    if (cpu == ALL_CPUS)
        words_append(&request, "pid=%d", plan->pid);
    else
        words_append(&request, "cpu=%d", cpu);
    if (plan->on_exec)
        words_append(&request, "on_exec=yes");
    TRY(client_ask_words(&meters->client, &request, &reply, error));

    meter->user_only = words_value(&reply.values, "user_only") != NULL;
    Cell cell = {.cpu = cpu, .id = words_number_or_zero(&reply.values, "id")};
    return VEC_PUSH(&meter->cells, cell);
}

static int add_cells(Meters *meters, Meter *meter, const Words *resolved, const MeterPlan *plan,
                     Error *error)
{
    const char *event = words_text(resolved, "event");
    if (plan->pid != 0)
        return add_cell(meters, meter, event, plan, ALL_CPUS, error);

    CpuSet counting;
    TRY(cpuset_parse(words_text(resolved, "cpus"), &counting, error));
    const CpuSet *wanted = cpuset_count(plan->cpus) > 0 ? plan->cpus : &counting;
    CPUSET_FOREACH (cpu, wanted) {
        /* Of a CPU that was named, the daemon tells whether it is offline or lacks the event. */
        int r = add_cell(meters, meter, event, plan, cpu, error);
        if (r < 0 && (r != -EOPNOTSUPP || cpuset_has(&counting, cpu)))
            return r;
    }
    if (meter->cells.count == 0)
        return ERROR(error, -EOPNOTSUPP, "none of the chosen CPUs counts %s", meter->name);
    return 0;
}

static int add_meter(Meters *meters, const Words *resolved, const MeterPlan *plan, Error *error)
{
    Meter empty = {
        .name = words_text(resolved, "name"),
        .unit = words_value(resolved, "unit") ?: "events",
        .scale = strtod(words_value(resolved, "scale") ?: "1", NULL),
    };
    TRY(VEC_PUSH(&meters->list, empty));
    Meter *meter = &meters->list.items[meters->list.count - 1];

    Error cause = {0};
    int r = add_cells(meters, meter, resolved, plan, &cause);
    bool optional =
        plan->events->count == 0 && text_equal(words_text(resolved, "class"), "hardware");
    if (!optional || (r != -EOPNOTSUPP && r != -EBUSY))
        return r < 0 ? ERROR(error, r, "%s", error_text(&cause, r)) : 0;

    meter->missing = r == -EBUSY ? "no counter" : "not supported";
    TRY(tell_cells(meters, meter, "release", error));
    meter->cells.count = 0;
    return 0;
}

int meters_allocate(Meters *meters, const MeterPlan *plan, Error *error)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    words_append(&request, "resolve");
    if (plan->events->count == 0)
        words_append(&request, "%s," DEFAULT_EVENTS, plan->pid != 0 ? "task-clock" : "cpu-clock");
    VEC_FOREACH (list, plan->events)
        words_append(&request, "%s", *list);

    Reply *resolved = &meters->resolved;
    TRY(client_begin(&meters->client, &request, plan->pid != 0, resolved, error));
    VEC_FOREACH (row, &resolved->rows)
        TRY(add_meter(meters, row, plan, error));
    return 0;
}

int meters_start(Meters *meters, Error *error)
{
    VEC_FOREACH (meter, &meters->list)
        TRY(tell_cells(meters, meter, "start", error));
    return 0;
}

int meters_stop(Meters *meters, Error *error)
{
    VEC_FOREACH (meter, &meters->list)
        TRY(tell_cells(meters, meter, "stop", error));
    return 0;
}

int meters_read(Meters *meters, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    VEC_FOREACH (meter, &meters->list) {
        VEC_FOREACH (cell, &meter->cells) {
            TRY(ask_about(meters, "read", cell, &reply, error));
            cell->before = cell->now;
            cell->now = (Counts){words_number_or_zero(&reply.values, "value"),
                                 words_number_or_zero(&reply.values, "enabled"),
                                 words_number_or_zero(&reply.values, "running")};
        }
    }
    return 0;
}

static uint64_t growth(uint64_t before, uint64_t now)
{
    return now > before ? now - before : 0;
}

Estimate meter_estimate(const Meter *meter, int cpu, bool last_interval)
{
    Estimate sum = {0};
    bool present = false;
    VEC_FOREACH (cell, &meter->cells) {
        if (cpu != ALL_CPUS && cpu != cell->cpu)
            continue;
        Counts since = last_interval ? cell->before : (Counts){0};
        Counts counts = {growth(since.value, cell->now.value),
                         growth(since.enabled_ns, cell->now.enabled_ns),
                         growth(since.running_ns, cell->now.running_ns)};
        double stretch = counts.running_ns > 0 && counts.running_ns < counts.enabled_ns
                             ? (double)counts.enabled_ns / (double)counts.running_ns
                             : 1;
        present = true;
        double value = (double)counts.value * stretch * meter->scale;
        sum.value += value;
        if (cell->cpu != ALL_CPUS && counts.enabled_ns > 0)
            sum.per_second += value * NS_PER_S / (double)counts.enabled_ns;
        sum.raw.value += counts.value;
        sum.raw.enabled_ns += counts.enabled_ns;
        sum.raw.running_ns += counts.running_ns;
    }
    sum.counted = present && (sum.raw.running_ns > 0 || sum.raw.enabled_ns == 0);
    return sum;
}
