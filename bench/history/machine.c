#include "machine.h"

#include <fcntl.h>
#include <inttypes.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/merge.h"
#include "export/xml/reader.h"
#include "history/encoding/blob.h"
#include "history/steps/sums.h"

enum {
    PID_LIMIT = 1 << 22, /* the kernel's */
    VARIANTS_MAX = 16,   /* of a rare function, as a program has only so many */
    BUILD_DIGITS = 4,    /* at the end of a build ID, which count its replacements */
    SYSTEM_BUILD_LASTS_S = 30 * 86400,
    OWN_BUILD_LASTS_S = 86400,
};

void columns_list_deinit(ColumnsList *list)
{
    VEC_FOREACH (columns, list)
        buffer_deinit(columns);
    VEC_DEINIT(list);
}

void machine_deinit(Machine *machine)
{
    columns_list_deinit(&machine->minutes);
    buffer_deinit(&machine->sums);
    map_deinit(&machine->seen);
    map_deinit(&machine->common);
}

static uint32_t draw(Machine *machine, uint32_t limit)
{
    return stable_hash_pair(++machine->draws, 0) % limit;
}

/* Leaves one source, which lost nothing. A process that was there already has no start. */
static int set_span(Profile *profile, Span span)
{
    VEC_FOREACH (process, &profile->processes) {
        bool starts = process->started_ns >= profile->start_ns;
        process->started_ns = starts ? process->started_ns - profile->start_ns + span.start_ns : 0;
        process->source = 0;
    }
    VEC_FOREACH (usage, &profile->usage) {
        usage->start_ns = MIN(usage->start_ns - profile->start_ns + span.start_ns, span.end_ns);
        usage->end_ns = MIN(usage->end_ns - profile->start_ns + span.start_ns, span.end_ns);
        usage->source = 0;
    }
    Source *source = profile->sources.items;
    source->host = source->boot_id = TRY(profile_add_text(profile, MACHINE_HOST));
    source->start_ns = profile->start_ns = span.start_ns;
    source->end_ns = profile->end_ns = span.end_ns;
    profile->sources.count = 1;
    profile->labels.count = profile->losses.count = 0;
    VEC_FOREACH (cpu, &profile->cpus)
        cpu->source = cpu->lost = cpu->throttled = 0;
    VEC_FOREACH (bucket, &profile->buckets)
        bucket->second = MIN(bucket->second, 59U);
    return 0;
}

static uint64_t hash_function(const Profile *profile, const Symbol *symbol)
{
    const char *name = profile_text(profile, symbol->name);
    return stable_hash_bytes(name, strlen(name));
}

static int note_functions(Machine *machine, const Profile *minute)
{
    const Catalog *catalog = &minute->catalog;
    VEC_FOREACH (entry, &minute->entries) {
        const Stack *stack = &minute->stacks.items[entry->key.stack];
        for (uint32_t i = 0; i < stack->depth; i++) {
            uint32_t symbol = catalog->locations.items[profile_frames(minute, stack)[i]].symbol;
            uint64_t hash = hash_function(minute, &catalog->symbols.items[symbol]);
            bool is_common = entry->count.samples > 1 || map_get(&machine->seen, hash);
            TRY(map_put(is_common ? &machine->common : &machine->seen, hash, machine));
        }
    }
    return 0;
}

static int read_minute(Machine *machine, const char *path, Sums *sums, Error *error)
{
    AUTO_CLOSE int fd = TRY(SYS(open(path, O_RDONLY | O_CLOEXEC)));
    CLEANUP(profile_deinit) Profile minute = {0};
    TRY(xml_read(fd, &minute, error));
    uint64_t start_ns = (1 + machine->minutes.count) * NS_PER_MINUTE;
    TRY(set_span(&minute, (Span){start_ns, start_ns + NS_PER_MINUTE}));
    TRY(note_functions(machine, &minute));
    TRY(VEC_PUSH(&machine->minutes, (Buffer){0}));
    TRY(blob_encode(&minute, &machine->minutes.items[machine->minutes.count - 1]));
    return sums_add(sums, &minute);
}

int machine_read_minutes(Machine *machine, char *const *paths, Error *error)
{
    CLEANUP(sums_freep) Sums *sums = NULL;
    TRY(sums_new(&sums));
    for (; *paths; paths++)
        TRY(read_minute(machine, *paths, sums, error));
    if (machine->minutes.count == 0 || 60 % machine->minutes.count != 0)
        return ERROR(error, -EINVAL, "%zu minutes do not divide an hour", machine->minutes.count);
    CLEANUP(profile_deinit) Profile all = {0};
    TRY(sums_finish(sums, &all));
    return blob_encode(&all, &machine->sums);
}

static uint32_t renumber(uint32_t pid, uint32_t shift)
{
    return pid == 0 || pid > PID_LIMIT ? pid : 1 + (pid + shift) % PID_LIMIT;
}

/* Processes that start get new pids. The others keep theirs, which differ from copy to copy. */
static void restart_processes(Machine *machine, Profile *profile, uint32_t copy)
{
    uint32_t shifts[] = {copy * (PID_LIMIT / machine->copies), draw(machine, PID_LIMIT)};
    VEC_FOREACH (thread, &profile->threads) {
        const Process *process = &profile->processes.items[thread->process];
        thread->tid = renumber(thread->tid, shifts[process->started_ns > 0]);
    }
    VEC_FOREACH (process, &profile->processes)
        process->pid = renumber(process->pid, shifts[process->started_ns > 0]);
}

/*
 * The share of samples that a longer recording would find in new functions is that of the functions
 * seen once (Good and Turing). So each of those becomes variant k with a chance of 1/(k+1)(k+2).
 */
static int change_rare_functions(Machine *machine, Profile *profile)
{
    CLEANUP(buffer_deinit) Buffer name = {0};
    VEC_FOREACH (symbol, &profile->catalog.symbols) {
        if (map_get(&machine->common, hash_function(profile, symbol)))
            continue;
        uint32_t variant = (INT32_MAX / (1 + draw(machine, INT32_MAX)) - 1) % VARIANTS_MAX;
        if (variant == 0)
            continue;
        symbol->address += variant * symbol->size;
        buffer_truncate(&name, 0);
        if (symbol->resolved)
            buffer_printf(&name, "%s_%u", profile_text(profile, symbol->name), variant);
        else
            buffer_append_text(&name, catalog_name_address(&profile->catalog, symbol).text);
        symbol->name = TRY(profile_add_text(profile, buffer_text(&name)));
    }
    return 0;
}

/* Half of the stacks that were sampled once lose a caller, so that they have hardly been seen. */
static int change_rare_stacks(Machine *machine, Profile *profile)
{
    AUTO_VEC U32Vec frames = {0};
    VEC_FOREACH (entry, &profile->entries) {
        Stack stack = profile->stacks.items[entry->key.stack];
        if (entry->count.samples > 1 || stack.depth < 3 || draw(machine, 2) == 0)
            continue;
        size_t lost = 1 + draw(machine, stack.depth - 2);
        frames.count = 0;
        TRY(VEC_APPEND(&frames, profile_frames(profile, &stack), lost));
        TRY(VEC_APPEND(&frames, profile_frames(profile, &stack) + lost + 1,
                       stack.depth - lost - 1));
        entry->key.stack =
            TRY(profile_add_stack(profile, frames.items, frames.count, stack.truncated));
    }
    return 0;
}

static int move_cgroup(Profile *profile, uint32_t slice, U32Vec *moved, StringId *cgroup)
{
    TRY(VEC_EXTEND(moved, (size_t)*cgroup + 1));
    if (moved->items[*cgroup] == 0) {
        CLEANUP(buffer_deinit) Buffer path = {0};
        buffer_printf(&path, "/bench%u.slice%s", slice, profile_text(profile, *cgroup));
        moved->items[*cgroup] = TRY(profile_add_text(profile, buffer_text(&path)));
    }
    *cgroup = moved->items[*cgroup];
    return 0;
}

static int move_to_copy(const Machine *machine, Profile *profile, uint32_t copy)
{
    AUTO_VEC U32Vec moved = {0};
    VEC_FOREACH (entry, &profile->entries)
        TRY(move_cgroup(profile, copy % machine->cgroups, &moved, &entry->key.cgroup));
    VEC_FOREACH (total, &profile->cumulative)
        TRY(move_cgroup(profile, copy % machine->cgroups, &moved, &total->cgroup));
    VEC_FOREACH (usage, &profile->usage)
        if (usage->scope != USAGE_OF_MACHINE)
            TRY(move_cgroup(profile, copy % machine->cgroups, &moved, &usage->cgroup));
    VEC_FOREACH (cpu, &profile->cpus)
        cpu->cpu = cpu->cpu * machine->copies + copy;
    return 0;
}

static int replay(Machine *machine, const Buffer *columns, uint32_t copy, Span span, Profile *out)
{
    TRY(blob_decode(columns, out, NULL));
    restart_processes(machine, out, copy);
    TRY(set_span(out, span));
    TRY(change_rare_functions(machine, out));
    TRY(change_rare_stacks(machine, out));
    return move_to_copy(machine, out, copy);
}

int machine_make_minute(Machine *machine, uint64_t start_ns, Profile *window)
{
    Span span = {start_ns, start_ns + NS_PER_MINUTE};
    CLEANUP(merge_deinit) Merge merge = {.profile = window};
    size_t count = machine->minutes.count;
    for (uint32_t copy = 0; copy < machine->copies; copy++) {
        CLEANUP(profile_deinit) Profile minute = {0};
        size_t turn = (start_ns / NS_PER_MINUTE + copy * count / machine->copies) % count;
        TRY(replay(machine, &machine->minutes.items[turn], copy, span, &minute));
        TRY(merge_add(&merge, &minute));
    }
    return machine_set_time(window, span);
}

/* The rounds follow each other in time, as only then do sums join them. */
int machine_make_hour_sums(Machine *machine, uint64_t start_ns, Profile *sums)
{
    CLEANUP(sums_freep) Sums *hour = NULL;
    TRY(sums_new(&hour));
    uint64_t round_ns = machine->minutes.count * NS_PER_MINUTE;
    for (size_t i = 0; i < machine->copies * (60 / machine->minutes.count); i++) {
        CLEANUP(profile_deinit) Profile round = {0};
        Span span = {start_ns + i * round_ns, start_ns + (i + 1) * round_ns};
        TRY(replay(machine, &machine->sums, i % machine->copies, span, &round));
        TRY(sums_add(hour, &round));
    }
    TRY(sums_finish(hour, sums));
    return set_span(sums, (Span){start_ns, start_ns + 60 * NS_PER_MINUTE});
}

/* Each file is replaced at a time of its own. */
int machine_set_time(Profile *profile, Span span)
{
    CLEANUP(buffer_deinit) Buffer build_id = {0};
    VEC_FOREACH (module, &profile->catalog.modules) {
        const char *old = profile_text(profile, module->build_id);
        if (strlen(old) <= BUILD_DIGITS)
            continue;
        size_t kept = strlen(old) - BUILD_DIGITS;
        bool is_system = module->kind == FRAME_KERNEL ||
                         text_after(profile_text(profile, module->name), "/usr/");
        uint64_t lasts_s = is_system ? SYSTEM_BUILD_LASTS_S : OWN_BUILD_LASTS_S;
        uint64_t age_s = span.start_ns / NS_PER_S + stable_hash_bytes(old, kept) % lasts_s;
        buffer_truncate(&build_id, 0);
        buffer_printf(&build_id, "%.*s%04" PRIx16, (int)kept, old, (uint16_t)(age_s / lasts_s));
        module->build_id = TRY(profile_add_text(profile, buffer_text(&build_id)));
    }
    return set_span(profile, span);
}
