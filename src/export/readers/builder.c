#include "export/readers/builder.h"

#include "common/base/text.h"
#include "common/base/units.h"

int builder_begin(Builder *builder)
{
    return VEC_PUSH(&builder->profile->sources, (Source){0});
}

int builder_check_size(const Builder *builder)
{
    const Profile *profile = builder->profile;
    size_t bytes = catalog_bytes(&profile->catalog) + VEC_BYTES(&profile->frames) +
                   VEC_BYTES(&profile->stacks) + VEC_BYTES(&profile->entries) +
                   VEC_BYTES(&profile->processes) + VEC_BYTES(&profile->threads) +
                   index_bytes(&profile->stack_index) + index_bytes(&profile->entry_index);
    if (bytes <= BUILDER_MAX_BYTES)
        return 0;
    return ERROR(builder->error, -EFBIG,
                 "its names and stacks take more than the limit of %s in memory",
                 units_format_size(BUILDER_MAX_BYTES).text);
}

int builder_add_event(Builder *builder, const char *name, const char *unit, ProfileEvent event)
{
    Profile *profile = builder->profile;
    event.name = TRY(profile_add_text(profile, name));
    event.unit = TRY(profile_add_text(profile, unit));
    int position = TRY(profile_add_event(profile, &event));
    if (position >= BUILDER_EVENTS_MAX)
        return ERROR(builder->error, -EFBIG, "it has more than the limit of %d events",
                     BUILDER_EVENTS_MAX);
    return position;
}

int builder_add_thread(Builder *builder, ThreadNames names)
{
    Profile *profile = builder->profile;
    TRY(builder_check_size(builder));
    Process process = {.pid = names.pid};
    process.name = TRY(profile_add_text(profile, names.program));
    process.exe = TRY(profile_add_text(profile, names.exe));
    Thread thread = {.tid = names.tid};
    thread.name = TRY(profile_add_text(profile, names.thread));
    thread.process = TRY(profile_add_process(profile, &process));
    return profile_add_thread(profile, &thread);
}

int builder_add_function(Builder *builder, const char *module, const char *name, const char *file,
                         uint32_t line)
{
    Catalog *catalog = &builder->profile->catalog;
    TRY(builder_check_size(builder));
    Symbol symbol = {.resolved = *name && !text_equal(name, NAME_UNKNOWN)};
    symbol.module = TRY(catalog_add_module(catalog, *module ? module : NAME_UNKNOWN, ""));
    symbol.name = TRY(strings_add(&catalog->strings, *name ? name : NAME_UNKNOWN));
    symbol.file = TRY(strings_add(&catalog->strings, file));
    Location location = {.line = line};
    location.symbol = TRY(catalog_add_symbol(catalog, &symbol));
    return catalog_add_location(catalog, &location, NULL);
}

int builder_add_stack(Builder *builder, const uint32_t *locations, size_t depth, bool truncated)
{
    if (depth > BUILDER_DEPTH_MAX)
        return ERROR(builder->error, -EFBIG, "a stack is deeper than the limit of %d frames",
                     BUILDER_DEPTH_MAX);
    TRY(builder_check_size(builder));
    if (depth > 0)
        return profile_add_stack(builder->profile, locations, depth, truncated);
    uint32_t placeholder = TRY(catalog_add_placeholder(&builder->profile->catalog, NAME_NO_STACK));
    return profile_add_stack(builder->profile, &placeholder, 1, truncated);
}

int builder_add_count(Builder *builder, const EntryKey *key, Count count)
{
    if (builder->profile->events.items[key->event].lacks_samples)
        count.samples = count.weight;
    if (count.samples == 0)
        return 0;
    if (count.samples > INT64_MAX - builder->total.samples ||
        count.weight > INT64_MAX - builder->total.weight)
        return ERROR(builder->error, -EFBIG, "its counts add up to more than the limit of 2^63");
    count_add(&builder->total, count);
    TRY(builder_check_size(builder));
    TRY(profile_add_entry(builder->profile, key, count));
    return 0;
}

/* An event without a sample gets a count too, or it would read as a pause. */
static int count_cpus(Profile *profile)
{
    bool has_count[BUILDER_EVENTS_MAX] = {0};
    VEC_FOREACH (entry, &profile->entries) {
        has_count[entry->key.event] = true;
        TRY(profile_add_cpu(profile, &(CpuCount){.event = entry->key.event,
                                                 .cpu = (uint32_t)entry->key.cpu,
                                                 .samples = entry->count.samples}));
    }
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (!has_count[i])
            TRY(profile_add_cpu(profile, &(CpuCount){.event = i, .cpu = (uint32_t)CPU_ANY}));
    return 0;
}

static Lacks held_by_samples(const Profile *profile)
{
    Lacks held = 0;
    VEC_FOREACH (entry, &profile->entries) {
        const Process *process = profile_process_of(profile, entry);
        held |= process->name || process->exe ? LACKS_PROGRAMS : 0;
        held |= process->pid != ID_UNKNOWN ? LACKS_PIDS : 0;
        held |= profile->threads.items[entry->key.thread].tid != ID_UNKNOWN ? LACKS_THREADS : 0;
        held |= entry->key.cgroup ? LACKS_CGROUPS : 0;
        held |= entry->key.cpu != CPU_ANY ? LACKS_CPUS : 0;
    }
    return held;
}

static Lacks held_by_code(const Catalog *catalog)
{
    Lacks held = 0;
    VEC_FOREACH (location, &catalog->locations)
        held |= location->line > 0 ? LACKS_LINES : 0;
    VEC_FOREACH (module, &catalog->modules)
        held |= *catalog_text(catalog, module->name) != '[' ? LACKS_MODULES : 0;
    return held;
}

int builder_finish(Builder *builder, Lacks lacks)
{
    Profile *profile = builder->profile;
    Source *source = &profile->sources.items[0];
    profile->start_ns = source->start_ns;
    profile->end_ns = source->end_ns = MAX(source->start_ns, source->end_ns);

    Lacks held =
        LACKS_STACKS | LACKS_SAMPLES | held_by_samples(profile) | held_by_code(&profile->catalog);
    held |= source->start_ns > 0 ? LACKS_START : 0;
    held |= source->end_ns > source->start_ns ? LACKS_DURATION : 0;
    held |= source->host ? LACKS_HOST : 0;
    profile->lacks = lacks | (LACKS_ALL & ~held);
    return count_cpus(profile);
}
