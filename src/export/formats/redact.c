/* A new profile is built field by field, so that nothing gets through that is not named here. */
#include "export/formats/redact.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"

typedef struct Redaction {
    const Profile *from;
    Profile *to;
    U32Vec hosts; /* the old names, in the order of their numbers */
    U32Vec modules, symbols, locations, stacks, processes, threads, entries; /* the new positions */
    U32Vec frames;
    U32Vec scripts;   /* by the old name of a script's file: its new one */
    U32Vec namesakes; /* by the new last part of a path: how many scripts have it */
} Redaction;

static void redaction_deinit(Redaction *redaction)
{
    U32Vec *lists[] = {
        &redaction->hosts,  &redaction->modules,   &redaction->symbols,   &redaction->locations,
        &redaction->stacks, &redaction->processes, &redaction->threads,   &redaction->entries,
        &redaction->frames, &redaction->scripts,   &redaction->namesakes,
    };
    for (size_t i = 0; i < ARRAY_LEN(lists); i++)
        VEC_DEINIT(lists[i]);
}

static uint32_t new_position(const U32Vec *positions, uint32_t old)
{
    assert(old < positions->count);
    return positions->items[old];
}

static int keep(Redaction *redaction, StringId id)
{
    return profile_add_text(redaction->to, profile_text(redaction->from, id));
}

static int keep_base(Redaction *redaction, StringId id)
{
    return profile_add_text(redaction->to, basename(profile_text(redaction->from, id)));
}

/* A script's functions are known by their file, so the second `main.py` becomes `main.py#2`. */
static int keep_script(Redaction *redaction, StringId id)
{
    TRY(VEC_EXTEND(&redaction->scripts, (size_t)id + 1));
    StringId *known = &redaction->scripts.items[id];
    if (*known != 0 || id == 0)
        return (int)*known;
    StringId base = TRY(keep_base(redaction, id));
    TRY(VEC_EXTEND(&redaction->namesakes, (size_t)base + 1));
    uint32_t number = ++redaction->namesakes.items[base];
    CLEANUP(buffer_deinit) Buffer name = {0};
    buffer_append_text(&name, profile_text(redaction->to, base));
    if (number > 1)
        buffer_printf(&name, "#%" PRIu32, number);
    TRY(buffer_status(&name));
    *known = TRY(profile_add_text(redaction->to, buffer_text(&name)));
    return (int)*known;
}

static int keep_file(Redaction *redaction, const Symbol *symbol, StringId id)
{
    return redaction->from->catalog.modules.items[symbol->module].language != LANGUAGE_NONE
               ? keep_script(redaction, id)
               : keep_base(redaction, id);
}

/* Not every slash starts a path: `net/http.Serve`, `kworker/0:1`, `operator/`. */
static const char *find_path(const char *name)
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        if (slash == name || strchr(" (<[:=@*~^+'\".", slash[-1]))
            return slash;
    return NULL;
}

/* JITs and clang put paths in names: `JS:*handle /srv/app/index.js:7`. */
static int keep_name(Redaction *redaction, StringId id)
{
    const char *name = profile_text(redaction->from, id);
    const char *path = find_path(name);
    if (!path)
        return keep(redaction, id);
    CLEANUP(buffer_deinit) Buffer text = {0};
    buffer_printf(&text, "%.*s%s", (int)(path - name), name, basename(path));
    TRY(buffer_status(&text));
    return profile_add_text(redaction->to, text.size > 0 ? text.data : NAME_UNKNOWN);
}

static int host_alias(Redaction *redaction, StringId host)
{
    size_t i = 0;
    while (i < redaction->hosts.count && redaction->hosts.items[i] != host)
        i++;
    if (i == redaction->hosts.count)
        TRY(VEC_PUSH(&redaction->hosts, host));
    char alias[32];
    snprintf(alias, sizeof(alias), "host-%zu", i + 1);
    return profile_add_text(redaction->to, alias);
}

static int copy_header(Redaction *redaction)
{
    VEC_FOREACH (old, &redaction->from->sources) {
        Source source = {.reduced = old->reduced, .start_ns = old->start_ns, .end_ns = old->end_ns};
        source.step_seconds = old->step_seconds;
        source.peak_ns = old->peak_ns;
        source.runtimes = old->runtimes;
        source.budget_level = old->budget_level;
        source.host = old->host ? TRY(host_alias(redaction, old->host)) : 0;
        source.kernel = TRY(keep(redaction, old->kernel));
        source.arch = TRY(keep(redaction, old->arch));
        source.cpus_without_counter = TRY(keep(redaction, old->cpus_without_counter));
        TRY(VEC_PUSH(&redaction->to->sources, source));
    }
    VEC_FOREACH (old, &redaction->from->events) {
        ProfileEvent event = *old;
        event.name = TRY(keep(redaction, old->name));
        event.unit = TRY(keep(redaction, old->unit));
        TRY(VEC_PUSH(&redaction->to->events, event));
    }
    VEC_FOREACH (cpu, &redaction->from->cpus)
        TRY(profile_add_cpu(redaction->to, cpu));
    VEC_FOREACH (loss, &redaction->from->losses)
        TRY(profile_add_loss(redaction->to, loss));
    return 0;
}

static int copy_module(Redaction *redaction, const Module *old)
{
    Catalog *catalog = &redaction->to->catalog;
    int module = TRY(catalog_add_module(catalog, basename(profile_text(redaction->from, old->name)),
                                        profile_text(redaction->from, old->build_id)));
    catalog_mark_runtime(catalog, module, old->runtime);
    return module;
}

static int copy_symbol(Redaction *redaction, const Symbol *old)
{
    Symbol symbol = {
        .module = new_position(&redaction->modules, old->module),
        .line = old->line,
        .resolved = old->resolved,
        .address = old->address,
        .size = old->size,
    };
    symbol.name = TRY(keep_name(redaction, old->name));
    symbol.linkage_name = TRY(keep_name(redaction, old->linkage_name));
    symbol.file = TRY(keep_file(redaction, old, old->file));
    return catalog_add_symbol(&redaction->to->catalog, &symbol);
}

static int copy_location(Redaction *redaction, const Location *old)
{
    Location location = {
        .symbol = new_position(&redaction->symbols, old->symbol),
        .line = old->line,
        .inlined_count = MIN(old->inlined_count, INLINED_MAX),
        .offset = old->offset,
    };
    const Symbol *symbol = &redaction->from->catalog.symbols.items[old->symbol];
    location.file = TRY(keep_file(redaction, symbol, old->file));

    Inlined inlined[INLINED_MAX];
    const Inlined *old_inlined = catalog_inlined(&redaction->from->catalog, old);
    for (uint32_t i = 0; i < location.inlined_count; i++) {
        inlined[i].name = TRY(keep_name(redaction, old_inlined[i].name));
        inlined[i].file = TRY(keep_file(redaction, symbol, old_inlined[i].file));
        inlined[i].line = old_inlined[i].line;
    }
    return catalog_add_location(&redaction->to->catalog, &location, inlined);
}

static int copy_stack(Redaction *redaction, const Stack *old)
{
    const uint32_t *locations = profile_frames(redaction->from, old);
    redaction->frames.count = 0;
    for (uint32_t i = 0; i < old->depth; i++)
        TRY(VEC_PUSH(&redaction->frames, new_position(&redaction->locations, locations[i])));
    return profile_add_stack(redaction->to, redaction->frames.items, old->depth, old->truncated);
}

static int copy_process(Redaction *redaction, const Process *old)
{
    Process process = {.source = old->source, .pid = old->pid, .started_ns = old->started_ns};
    process.merged = old->merged;
    process.parent_pid = old->parent_pid;
    process.lineage.parent = TRY(keep_name(redaction, old->lineage.parent));
    process.lineage.ancestor = TRY(keep_name(redaction, old->lineage.ancestor));
    process.name = TRY(keep_name(redaction, old->name));
    process.exe = TRY(keep_base(redaction, old->exe));
    return profile_add_process(redaction->to, &process);
}

static int copy_thread(Redaction *redaction, const Thread *old)
{
    Thread thread = {.process = new_position(&redaction->processes, old->process), .tid = old->tid};
    thread.name = TRY(keep_name(redaction, old->name));
    return profile_add_thread(redaction->to, &thread);
}

static int copy_entry(Redaction *redaction, const ProfileEntry *old)
{
    EntryKey key = {
        .thread = new_position(&redaction->threads, old->key.thread),
        .stack = new_position(&redaction->stacks, old->key.stack),
        .event = old->key.event,
        .cpu = old->key.cpu,
        .wait = old->key.wait,
    };
    return profile_add_entry(redaction->to, &key, old->count);
}

static int copy_usage(Redaction *redaction)
{
    VEC_FOREACH (old, &redaction->from->usage) {
        Usage usage = *old;
        usage.cgroup = 0;
        if (usage.scope == USAGE_OF_PROCESS)
            usage.process = new_position(&redaction->processes, old->process);
        if (usage.scope != USAGE_OF_CGROUP)
            TRY(VEC_PUSH(&redaction->to->usage, usage));
    }
    return 0;
}

/* Copies each item of a list, and notes where it went, as two may now be one. */
#define COPY_ALL(redaction, list, positions, copy)                                                 \
    VEC_FOREACH (old, list) {                                                                      \
        uint32_t position = TRY(copy(redaction, old));                                             \
        TRY(VEC_PUSH(&(redaction)->positions, position));                                          \
    }

int redact_profile(const Profile *from, Profile *to)
{
    CLEANUP(redaction_deinit) Redaction redaction = {.from = from, .to = to};
    to->start_ns = from->start_ns;
    to->end_ns = from->end_ns;
    to->lacks = from->lacks;
    TRY(copy_header(&redaction));
    COPY_ALL(&redaction, &from->catalog.modules, modules, copy_module);
    COPY_ALL(&redaction, &from->catalog.symbols, symbols, copy_symbol);
    COPY_ALL(&redaction, &from->catalog.locations, locations, copy_location);
    COPY_ALL(&redaction, &from->stacks, stacks, copy_stack);
    COPY_ALL(&redaction, &from->processes, processes, copy_process);
    COPY_ALL(&redaction, &from->threads, threads, copy_thread);
    COPY_ALL(&redaction, &from->entries, entries, copy_entry);
    VEC_FOREACH (old, &from->buckets) {
        TimeBucket bucket = {new_position(&redaction.entries, old->entry), old->second, old->count};
        TRY(VEC_PUSH(&to->buckets, bucket));
    }
    return copy_usage(&redaction);
}

int redact_in_place(Profile *profile)
{
    CLEANUP(profile_deinit) Profile original = TAKE(*profile);
    return redact_profile(&original, profile);
}
