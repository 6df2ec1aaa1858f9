#include "cli/verbs/stat/events.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"

#define DEFAULT_EVENTS                                                                             \
    "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"

void stat_events_deinit(StatEvents *events)
{
    VEC_FOREACH (event, &events->list)
        VEC_DEINIT(&event->counters);
    VEC_DEINIT(&events->list);
    reply_deinit(&events->resolved);
    client_deinit(&events->client);
}

static int ask_about(StatEvents *events, const char *verb, const StatCounter *counter, Reply *reply,
                     Error *error)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    buffer_printf(&request, "%s %" PRIu64, verb, counter->id);
    return client_ask_words(&events->client, &request, reply, error);
}

static int ask_about_all(StatEvents *events, const StatEvent *event, const char *verb, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    VEC_FOREACH (counter, &event->counters)
        TRY(ask_about(events, verb, counter, &reply, error));
    return 0;
}

static int add_counter(StatEvents *events, StatEvent *event, const char *name,
                       const StatScope *scope, int cpu, Error *error)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    words_append(&request, "allocate");
    words_append(&request, "event=%s", name);
    if (cpu == ALL_CPUS)
        words_append(&request, "pid=%d", scope->pid);
    else
        words_append(&request, "cpu=%d", cpu);
    if (scope->on_exec)
        words_append(&request, "on_exec=yes");
    TRY(client_ask_words(&events->client, &request, &reply, error));

    event->user_only = words_value(&reply.values, "user_only") != NULL;
    StatCounter counter = {.cpu = cpu, .id = words_number_or_zero(&reply.values, "id")};
    return VEC_PUSH(&event->counters, counter);
}

static int add_counters(StatEvents *events, StatEvent *event, const Words *resolved,
                        const StatScope *scope, Error *error)
{
    const char *name = words_text(resolved, "event");
    if (scope->pid != 0)
        return add_counter(events, event, name, scope, ALL_CPUS, error);

    CpuSet counting;
    TRY(cpuset_parse(words_text(resolved, "cpus"), &counting, error));
    const CpuSet *wanted = cpuset_count(scope->cpus) > 0 ? scope->cpus : &counting;
    CPUSET_FOREACH (cpu, wanted) {
        /* For a CPU that the user named, the daemon says if it is offline or lacks the event. */
        int r = add_counter(events, event, name, scope, cpu, error);
        if (r < 0 && (r != -EOPNOTSUPP || cpuset_has(&counting, cpu)))
            return r;
    }
    if (event->counters.count == 0)
        return ERROR(error, -EOPNOTSUPP, "none of the chosen CPUs counts %s", event->name);
    return 0;
}

static int add_event(StatEvents *events, const Words *resolved, const StatScope *scope,
                     Error *error)
{
    StatEvent empty = {
        .name = words_text(resolved, "name"),
        .unit = words_value(resolved, "unit") ?: "events",
        .scale = strtod(words_value(resolved, "scale") ?: "1", NULL),
    };
    TRY(VEC_PUSH(&events->list, empty));
    StatEvent *event = &events->list.items[events->list.count - 1];

    Error cause = {0};
    int r = add_counters(events, event, resolved, scope, &cause);
    bool optional =
        scope->names->count == 0 && text_equal(words_text(resolved, "class"), "hardware");
    if (!optional || (r != -EOPNOTSUPP && r != -EBUSY))
        return r < 0 ? ERROR(error, r, "%s", error_text(&cause, r)) : 0;

    event->missing = r == -EBUSY ? "no counter" : "not supported";
    TRY(ask_about_all(events, event, "release", error));
    event->counters.count = 0;
    return 0;
}

int stat_events_allocate(StatEvents *events, const StatScope *scope, Error *error)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    words_append(&request, "resolve");
    if (scope->names->count == 0)
        words_append(&request, "%s," DEFAULT_EVENTS, scope->pid != 0 ? "task-clock" : "cpu-clock");
    VEC_FOREACH (list, scope->names)
        words_append(&request, "%s", *list);

    Reply *resolved = &events->resolved;
    TRY(client_begin(&events->client, &request, scope->pid != 0, resolved, error));
    VEC_FOREACH (row, &resolved->rows)
        TRY(add_event(events, row, scope, error));
    return 0;
}

int stat_events_start(StatEvents *events, Error *error)
{
    VEC_FOREACH (event, &events->list)
        TRY(ask_about_all(events, event, "start", error));
    return 0;
}

int stat_events_stop(StatEvents *events, Error *error)
{
    VEC_FOREACH (event, &events->list)
        TRY(ask_about_all(events, event, "stop", error));
    return 0;
}

int stat_events_read(StatEvents *events, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    VEC_FOREACH (event, &events->list) {
        VEC_FOREACH (counter, &event->counters) {
            TRY(ask_about(events, "read", counter, &reply, error));
            counter->before = counter->now;
            counter->now = (CounterValue){words_number_or_zero(&reply.values, "value"),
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

Estimate stat_event_estimate(const StatEvent *event, int cpu, bool last_interval)
{
    Estimate sum = {0};
    bool present = false;
    VEC_FOREACH (counter, &event->counters) {
        if (cpu != ALL_CPUS && cpu != counter->cpu)
            continue;
        CounterValue since = last_interval ? counter->before : (CounterValue){0};
        CounterValue counts = {growth(since.value, counter->now.value),
                               growth(since.enabled_ns, counter->now.enabled_ns),
                               growth(since.running_ns, counter->now.running_ns)};
        double factor = counts.running_ns > 0 && counts.running_ns < counts.enabled_ns
                            ? (double)counts.enabled_ns / (double)counts.running_ns
                            : 1;
        present = true;
        double value = (double)counts.value * factor * event->scale;
        sum.value += value;
        if (counter->cpu != ALL_CPUS && counts.enabled_ns > 0)
            sum.per_second += value * NS_PER_S / (double)counts.enabled_ns;
        sum.raw.value += counts.value;
        sum.raw.enabled_ns += counts.enabled_ns;
        sum.raw.running_ns += counts.running_ns;
    }
    sum.counted = present && (sum.raw.running_ns > 0 || sum.raw.enabled_ns == 0);
    return sum;
}

/* The generic events' other names: perf's, and libpfm4's on x86-64 and arm64. */
static const struct {
    const char *name, *generic;
} synonyms[] = {
    {"cpu-cycles", "cycles"},
    {"CPU_CYCLES", "cycles"},
    {"UNHALTED_CORE_CYCLES", "cycles"},
    {"CYCLES_NOT_IN_HALT", "cycles"},
    {"INST_RETIRED", "instructions"},
    {"INST_RETIRED:ANY_P", "instructions"},
    {"INSTRUCTIONS_RETIRED", "instructions"},
    {"RETIRED_INSTRUCTIONS", "instructions"},
    {"branch-instructions", "branches"},
};

static const struct {
    const char *event, *base;
    Ratio ratio;
} pairs[] = {
    {"instructions", "cycles", RATIO_IPC},
    {"cache-misses", "cache-references", RATIO_MISSES},
};

typedef struct Spelling {
    char name[64];
    bool user, kernel;
} Spelling;

static Spelling spelling_of(const char *event)
{
    Spelling spelling = {.user = true, .kernel = true};
    snprintf(spelling.name, sizeof(spelling.name), "%s", event);
    for (char *colon;
         (colon = strrchr(spelling.name, ':')) && colon[1 + strspn(colon + 1, "ukpP")] == '\0';
         *colon = '\0') {
        if (strpbrk(colon, "uk")) {
            spelling.user = strchr(colon, 'u') != NULL;
            spelling.kernel = strchr(colon, 'k') != NULL;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
        if (strcasecmp(spelling.name, synonyms[i].name) == 0)
            snprintf(spelling.name, sizeof(spelling.name), "%s", synonyms[i].generic);
    return spelling;
}

/* As LLC-load-misses is to LLC-loads, and LLC-prefetch-misses to LLC-prefetches. */
static bool is_miss_of(const char *event, const char *base)
{
    if (!text_ends_with(event, "-misses"))
        return false;
    size_t stem = strlen(event) - strlen("-misses");
    return strncasecmp(event, base, stem) == 0 &&
           (text_equal(base + stem, "s") || text_equal(base + stem, "es"));
}

Ratio ratio_between(const char *event, const char *base)
{
    Spelling above = spelling_of(event);
    Spelling below = spelling_of(base);
    if (above.user != below.user || above.kernel != below.kernel)
        return RATIO_NONE;
    for (size_t i = 0; i < ARRAY_LEN(pairs); i++)
        if (strcasecmp(above.name, pairs[i].event) == 0 &&
            strcasecmp(below.name, pairs[i].base) == 0)
            return pairs[i].ratio;
    return is_miss_of(above.name, below.name) ? RATIO_MISSES : RATIO_NONE;
}
