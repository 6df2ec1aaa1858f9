#include "scene.h"

#include <math.h>

#include "history/encoding/blob.h"

enum { SLOW_PASS_SECONDS = 15 };
enum { HZ = 50, READING_SECONDS = 10, EVENT_CPU = 0, EVENT_WAITS = 1, FIRST_STORM_PID = 1000 };

double scene_second(uint64_t ns)
{
    return (double)(ns - SCENE_START) / NS_PER_S;
}

static uint64_t time_of(unsigned second)
{
    return SCENE_START + second * NS_PER_S;
}

static double share_at(When when, unsigned second)
{
    if (when.every > 0 && second >= when.from)
        second = when.from + (second - when.from) % when.every;
    if (second < when.from || second >= when.to)
        return 0;
    return when.climbs ? (double)(second - when.from) / (when.to - when.from) : 1;
}

static double level_at(const Load *load, unsigned second)
{
    return load->when.to == 0 ? 1 : share_at(load->when, second);
}

static double uniform(Random *random)
{
    return (double)random_below(random, 1 << 30) / (1 << 30);
}

static uint64_t poisson(Random *random, double mean)
{
    uint64_t count = 0;
    double left = mean + log1p(-uniform(random));
    while (left > 0) {
        left += log1p(-uniform(random));
        count++;
    }
    return count;
}

static StringId text(Profile *profile, const char *words)
{
    return (StringId)OK(profile_add_text(profile, words));
}

static BudgetLevel budget_level_of(const Profile *profile)
{
    return profile->sources.items[0].budget_level;
}

static uint64_t cpu_period_ns(const Profile *profile)
{
    return NS_PER_S / HZ * budget_level_rate_divisor(budget_level_of(profile));
}

static uint32_t add_module(Catalog *catalog, const Load *load, const char *function)
{
    if (text_after(function, "k_"))
        return OK(catalog_add_module(catalog, MODULE_KERNEL, ""));
    if (text_after(function, "libc_"))
        return OK(catalog_add_module(catalog, "/lib/libc.so.6", "cc"));
    if (text_after(function, "py_"))
        return OK(catalog_add_module(catalog, "[python]", ""));
    if (!text_after(function, "vm_"))
        return OK(catalog_add_module(catalog, "/bin/app", load->build_id ?: "aa"));
    uint32_t runtime = OK(catalog_add_module(catalog, "/bin/python3", "dd"));
    catalog_mark_runtime(catalog, runtime, LANGUAGE_PYTHON);
    return runtime;
}

/* A function's line is the length of its name. `inlined` may be NULL. */
static uint32_t add_function(Profile *profile, const Load *load, const char *name,
                             const char *inlined)
{
    Catalog *catalog = &profile->catalog;
    Symbol symbol = {add_module(catalog, load, name), text(profile, name),
                     .file = text(profile, "/src/app.c"), .resolved = true,
                     .address = load->address};
    Location location = {.symbol = OK(catalog_add_symbol(catalog, &symbol))};
    Inlined callee = {text(profile, inlined ?: ""), .file = symbol.file};
    if (budget_level_of(profile) < BUDGET_NO_LINES) {
        location.line = (uint32_t)strlen(name);
        location.inlined_count = inlined ? 1 : 0;
    }
    return OK(catalog_add_location(catalog, &location, &callee));
}

static uint32_t add_stack(Profile *profile, const Load *load)
{
    bool is_cut = !load->wait && budget_level_of(profile) >= BUDGET_NO_CALLERS;
    uint32_t frames[8];
    size_t first = ARRAY_LEN(frames);
    AUTO_FREE char *names = strdup(load->stack ?: "main serve");
    for (char *rest = names; rest;) {
        const char *name = strsep(&rest, " ");
        if (!is_cut || !text_after(name, "py_"))
            frames[--first] = add_function(profile, load, name, rest ? NULL : load->inlined);
    }
    size_t depth = is_cut ? 1 : ARRAY_LEN(frames) - first;
    return OK(profile_add_stack(profile, frames + first, depth, is_cut));
}

static uint32_t add_process(Profile *profile, const Load *load, uint32_t pid, uint64_t started_ns)
{
    Process process = {.pid = pid,
                       .name = text(profile, load->program ?: "shop"),
                       .started_ns = started_ns,
                       .lineage = {.parent = text(profile, load->parent ?: "systemd")}};
    return OK(profile_add_process(profile, &process));
}

static StringId cgroup_of(Profile *profile, const Load *load)
{
    return text(profile, load->cgroup ?: "/shop.service");
}

static void add_samples(Profile *profile, const Load *load, uint32_t stack, uint32_t process,
                        unsigned second, uint64_t samples)
{
    uint32_t event = load->wait ? EVENT_WAITS : EVENT_CPU;
    Thread thread = {process, .tid = profile->processes.items[process].pid};
    EntryKey key = {OK(profile_add_thread(profile, &thread)),
                    stack,
                    event,
                    CPU_ANY,
                    cgroup_of(profile, load),
                    load->wait,
                    text(profile, load->on)};
    Count count = {samples, .weight = samples * (load->wait ? NS_PER_S : cpu_period_ns(profile))};
    uint32_t entry = OK(profile_add_entry(profile, &key, count));
    OK(VEC_PUSH(&profile->buckets, (TimeBucket){entry, second, count}));
    OK(profile_add_cpu(profile, &(CpuCount){event, .samples = samples}));
}

static uint64_t take_losses(const Scene *scene, Profile *profile, unsigned second, unsigned at,
                            uint64_t samples)
{
    uint64_t lost = share_at(scene->stalled, second) > 0  ? samples
                    : share_at(scene->losing, second) > 0 ? samples * 2 / 5
                                                          : 0;
    if (lost > 0) {
        OK(profile_add_loss(profile,
                            &(Loss){{.second = at}, lost, .weight = lost * NS_PER_S / HZ}));
        OK(profile_add_cpu(profile, &(CpuCount){.lost = lost}));
    }
    return samples - lost;
}

static void sample_load(const Scene *scene, const Load *load, Random *random, When span,
                        Profile *profile)
{
    uint32_t stack = add_stack(profile, load);
    uint32_t pid = 10 + (uint32_t)(load - scene->loads);
    double period = 40 + 160 * uniform(random), phase = uniform(random);
    double hz = load->wait ? 1 : (double)NS_PER_S / (double)cpu_period_ns(profile);
    bool has_few_passes = load->wait && budget_level_of(profile) >= BUDGET_FEW_PASSES;
    uint64_t samples = 0;
    for (unsigned second = span.from; second < span.to; second++) {
        double wave = 1 + load->wander * sin(2 * M_PI * (second / period + phase));
        double mean = load->rate * level_at(load, second) * wave * hz;
        bool is_stuck = load->wait && load->when.to > 0 && mean == floor(mean);
        if (!has_few_passes || second % SLOW_PASS_SECONDS == 0)
            samples = is_stuck ? (uint64_t)mean : poisson(random, mean);
        if (!load->wait)
            samples = take_losses(scene, profile, second, second - span.from, samples);
        for (uint64_t left = samples, taken; left > 0; left -= taken) {
            taken = load->is_storm ? 1 : left;
            uint32_t process =
                load->is_storm
                    ? add_process(profile, load, FIRST_STORM_PID + second * 200 + (uint32_t)left,
                                  time_of(second))
                    : add_process(profile, load, pid, load->is_job ? time_of(load->when.from) : 0);
            add_samples(profile, load, stack, process, second - span.from, taken);
        }
    }
}

static void read_load(const Load *load, unsigned second, Usage usage, Profile *profile)
{
    double level = level_at(load, second + READING_SECONDS - 1);
    usage.cgroup = cgroup_of(profile, load);
    if (load->resident_mb > 0 && level > 0) {
        usage.scope = USAGE_OF_PROCESS;
        usage.process = add_process(profile, load, 100 + load->when.to, 0);
        for (Resource each = RESOURCE_MEMORY_START_BYTES; each <= RESOURCE_MEMORY_BYTES; each++)
            usage_set(&usage, each, (uint64_t)(load->resident_mb * level) * MIB);
        OK(VEC_PUSH(&profile->usage, usage));
    } else if (load->throttled > 0 || load->kills > 0) {
        usage.scope = USAGE_OF_CGROUP;
        usage_set(&usage, RESOURCE_PERIODS, 100);
        usage_set(&usage, RESOURCE_THROTTLED_PERIODS, (uint64_t)(100 * load->throttled * level));
        usage_set(&usage, RESOURCE_OOM_KILLS, level > 0 ? load->kills : 0);
        usage_set(&usage, RESOURCE_CPU_LIMIT_MICROCORES, MICROCORES_PER_CORE / 10);
        OK(VEC_PUSH(&profile->usage, usage));
    }
}

static void read_resources(const Scene *scene, unsigned second, Profile *profile)
{
    Usage usage = {.start_ns = time_of(second), .end_ns = time_of(second + READING_SECONDS)};
    for (size_t i = 0; i < LOADS_MAX; i++)
        read_load(&scene->loads[i], second, usage, profile);
    usage_set(&usage, RESOURCE_CPU_LIMIT_MICROCORES, 4 * MICROCORES_PER_CORE);
    usage_set(&usage, RESOURCE_MEMORY_LIMIT_BYTES, 8192 * MIB);
    if (scene->short_of_memory.to > 0)
        usage_set(&usage, RESOURCE_MEMORY_PRESSURE_NS,
                  (uint64_t)(share_at(scene->short_of_memory, second) * 4 * NS_PER_S));
    OK(VEC_PUSH(&profile->usage, usage));
}

void scene_sample(const Scene *scene, Random *random, unsigned from, unsigned to, Profile *profile)
{
    *profile = (Profile){time_of(from), .end_ns = time_of(to)};
    Source source = {.host = text(profile, scene->host ?: "web1"),
                     .boot_id = text(profile, "boot"),
                     .start_ns = profile->start_ns,
                     .end_ns = profile->end_ns};
    if (share_at(scene->over_budget, from) > 0)
        source.budget_level = scene->budget_level;
    OK(VEC_PUSH(&profile->sources, source));
    StringId unit = text(profile, UNIT_NANOSECONDS);
    OK(profile_add_event(profile,
                         &(ProfileEvent){text(profile, "cpu-clock"), unit, .frequency_hz = HZ}));
    OK(profile_add_event(
        profile, &(ProfileEvent){text(profile, EVENT_WAITING), unit, 1, .kind = SAMPLE_WAITING}));
    OK(profile_add_cpu(profile, &(CpuCount){.event = EVENT_CPU}));
    OK(profile_add_cpu(profile, &(CpuCount){.event = EVENT_WAITS}));
    for (size_t i = 0; i < LOADS_MAX; i++)
        if (scene->loads[i].rate > 0)
            sample_load(scene, &scene->loads[i], random, (When){from, .to = to}, profile);
    for (unsigned second = from; second < to; second += READING_SECONDS)
        read_resources(scene, second, profile);
}

void scene_store(const Scene *scene, unsigned window_seconds, const char *folder)
{
    Random random = random_seeded();
    AUTO_WRITER HistoryWriter *writer = open_writer(folder);
    for (unsigned from = 0; from < scene->seconds; from += window_seconds) {
        if (share_at(scene->gap, from) > 0)
            continue;
        CLEANUP(profile_deinit) Profile profile = {0};
        CLEANUP(buffer_deinit) Buffer columns = {0};
        scene_sample(scene, &random, from, MIN(from + window_seconds, scene->seconds), &profile);
        OK(blob_encode(&profile, &columns));
        OK(history_add(writer, &columns, NULL));
    }
    maintain(writer, NO_LIMITS);
}
