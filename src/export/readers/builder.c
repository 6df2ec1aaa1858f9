#include "export/readers/builder.h"

#include "common/base/text.h"
#include "common/base/units.h"

void builder_deinit(Builder *builder)
{
    buffer_deinit(&builder->source_name);
    strings_deinit(&builder->source_names);
}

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

bool builder_wants_label(const Builder *builder, const char *key)
{
    const TextList *labels = builder->wanted.labels;
    for (size_t i = 0; labels && i < labels->count; i++) {
        const char *rest = text_after(labels->items[i], key);
        if (rest && *rest == '=')
            return true;
    }
    return false;
}

static int add_source(Builder *builder, const char *host, const TextPairs *labels)
{
    Profile *profile = builder->profile;
    if (builder->source == BUILDER_SOURCES_MAX)
        return ERROR(builder->error, -EFBIG,
                     "it has more than the limit of %d hosts and values of the selected labels",
                     BUILDER_SOURCES_MAX);
    TRY(VEC_EXTEND(&profile->sources, (size_t)builder->source + 1));
    profile->sources.items[builder->source].host = TRY(profile_add_text(profile, host));
    VEC_FOREACH (pair, labels) {
        Label label = {.source = builder->source};
        label.key = TRY(profile_add_text(profile, pair->key));
        label.value = TRY(profile_add_text(profile, pair->value));
        TRY(VEC_PUSH(&profile->labels, label));
    }
    return 0;
}

int builder_choose_source(Builder *builder, const char *host, const TextPairs *labels)
{
    Buffer *name = &builder->source_name;
    buffer_truncate(name, 0);
    buffer_printf(name, "%zu:%s", strlen(host), host);
    VEC_FOREACH (pair, labels)
        buffer_printf(name, " %s=%zu:%s", pair->key, strlen(pair->value), pair->value);
    TRY(buffer_status(name));
    size_t known = strings_count(&builder->source_names);
    builder->source = (uint32_t)TRY(strings_add(&builder->source_names, name->data)) - 1;
    return strings_count(&builder->source_names) > known ? add_source(builder, host, labels) : 0;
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
    Process process = {.source = builder->source, .pid = names.pid};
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
    _Static_assert(BUILDER_EVENTS_MAX <= 64, "each event has a bit");
    uint64_t counted[BUILDER_SOURCES_MAX] = {0};
    VEC_FOREACH (entry, &profile->entries) {
        CpuCount cpu = {entry->key.event, profile_source_of(profile, entry),
                        (uint32_t)entry->key.cpu, .samples = entry->count.samples};
        counted[cpu.source] |= UINT64_C(1) << cpu.event;
        TRY(profile_add_cpu(profile, &cpu));
    }
    for (uint32_t source = 0; source < profile->sources.count; source++)
        for (uint32_t event = 0; event < profile->events.count; event++)
            if (!(counted[source] >> event & 1))
                TRY(profile_add_cpu(profile, &(CpuCount){event, source, .cpu = (uint32_t)CPU_ANY}));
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
        if (module->kind != FRAME_NATIVE || *catalog_text(catalog, module->name) != '[')
            held |= LACKS_MODULES;
    return held;
}

int builder_finish(Builder *builder, Lacks lacks)
{
    Profile *profile = builder->profile;
    profile->start_ns = profile->sources.items[0].start_ns;
    profile->end_ns = MAX(profile->start_ns, profile->sources.items[0].end_ns);

    Lacks held =
        LACKS_STACKS | LACKS_SAMPLES | held_by_samples(profile) | held_by_code(&profile->catalog);
    held |= profile->start_ns > 0 ? LACKS_START : 0;
    held |= profile->end_ns > profile->start_ns ? LACKS_DURATION : 0;
    VEC_FOREACH (source, &profile->sources) {
        source->start_ns = profile->start_ns;
        source->end_ns = profile->end_ns;
        held |= source->host ? LACKS_HOST : 0;
    }
    profile->lacks = lacks | (LACKS_ALL & ~held);
    return count_cpus(profile);
}
