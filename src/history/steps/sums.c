/* Each window is first reduced to sums, in place. Adding it is then the same as adding sums. */
#include "history/steps/sums.h"

#include <assert.h>

#include "common/profile/idle.h"
#include "common/profile/loss.h"
#include "common/profile/merge.h"
#include "common/profile/own-frame.h"
#include "common/profile/scripts.h"
#include "common/profile/seconds.h"
#include "history/steps/cumulative.h"

enum {
    RUNNING_SECONDS = 5,   /* a process with a sample so near the end is taken to run on */
    LASTING_PARTS = 10,    /* one whose usage lasted a tenth of the span is not merged either */
    PROCESSES_MIN = 50000, /* fewer are not worth merging before the end */
};

struct Sums {
    Profile profile;
    Merge merge;
    U32Vec running;        /* entries whose processes may run on; some repeat */
    size_t kept_processes; /* how many were left when those that had ended were last merged */
};

int sums_new(Sums **out)
{
    Sums *sums = TRY_ALLOC(calloc(1, sizeof(*sums)));
    sums->merge = (Merge){.profile = &sums->profile, .coarse = true};
    *out = sums;
    return 0;
}

void sums_free(Sums *sums)
{
    if (!sums)
        return;
    profile_deinit(&sums->profile);
    merge_deinit(&sums->merge);
    VEC_DEINIT(&sums->running);
    free(sums);
}

static uint32_t process_position(const Profile *profile, uint32_t entry)
{
    return profile->threads.items[profile->entries.items[entry].key.thread].process;
}

/* Returns the thread that takes an entry for its program. The idle loop has one of its own. */
static int add_program_thread(Profile *profile, uint32_t entry)
{
    Thread thread = {.process = process_position(profile, entry), .tid = PID_MERGED};
    const Process *process = &profile->processes.items[thread.process];
    Process program = {process->source, PID_MERGED, process->name, process->exe,
                       .lineage = process->lineage};
    if (process->pid != 0 && process->pid != PID_MERGED)
        thread.process = TRY(profile_add_process(profile, &program));
    else if (entry_is_idle(profile, &profile->entries.items[entry]))
        thread.tid = TID_IDLE;
    return profile_add_thread(profile, &thread);
}

/*
 * Moves a process's entries to its program's thread. The first of each event, cgroup and kind of
 * wait stays with the process, so that a question can still count the process.
 */
static int give_to_programs(Profile *profile, const uint32_t *program_threads)
{
    CLEANUP(profile_deinit) Profile seen = {0}; /* only its entries, with processes for threads */
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        assert(program_threads);
        EntryKey *key = &profile->entries.items[i].key;
        EntryKey group = {process_position(profile, i), .event = key->event, .cgroup = key->cgroup,
                          .wait = key->wait};
        size_t known = seen.entries.count;
        uint32_t pid = profile->processes.items[group.thread].pid;
        if (pid != 0 && (size_t)TRY(profile_add_entry(&seen, &group, (Count){0})) == known)
            profile->threads.items[key->thread].tid = PID_MERGED;
        else
            key->thread = program_threads[i];
    }
    return 0;
}

static int list_program_threads(Profile *profile, U32Vec *threads)
{
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        uint32_t thread = TRY(add_program_thread(profile, i));
        TRY(VEC_PUSH(threads, thread));
    }
    return 0;
}

/* Returns a location whose innermost function is that of a frame in the stack. */
static int add_own_location(Profile *window, const Stack *stack, OwnFrame own)
{
    Catalog *catalog = &window->catalog;
    uint32_t position = profile_frames(window, stack)[own.position];
    if (own.level == 0)
        return (int)position;
    Location location = catalog->locations.items[position];
    bool is_inlined = own.level < location.inlined_count;
    Inlined inlined = is_inlined ? catalog_inlined(catalog, &location)[own.level] : (Inlined){0};
    location.inlined_count = is_inlined;
    return catalog_add_location(catalog, &location, &inlined);
}

static int keep_own_frames(Profile *window, ProfileEntry *entry)
{
    const Stack *stack = &window->stacks.items[entry->key.stack];
    bool of_wait = entry->key.wait != WAIT_NONE;
    uint32_t frames[2];
    frames[0] = frames[1] = TRY(add_own_location(window, stack, own_frame(window, entry)));
    if (stack_has_script(window, stack))
        frames[1] = TRY(add_own_location(window, stack, own_frame_shown(window, stack, of_wait)));
    entry->key.stack = TRY(profile_add_stack(window, frames, frames[0] == frames[1] ? 1 : 2,
                                             stack->truncated && !of_wait));
    entry->key.on = 0;
    return 0;
}

/*
 * What is left is the innermost symbol, with the innermost function that was inlined there. No
 * question of sums needs a symbol's size or line.
 */
static void drop_detail(Profile *window)
{
    VEC_FOREACH (location, &window->catalog.locations)
        location->inlined_count = MIN(location->inlined_count, 1U);
    VEC_FOREACH (symbol, &window->catalog.symbols)
        symbol->size = symbol->line = 0;
}

static int sum_window(Profile *window)
{
    AUTO_VEC U32Vec threads = {0};
    TRY(list_program_threads(window, &threads));
    TRY(cumulative_count(window, threads.items));
    TRY(give_to_programs(window, threads.items));
    VEC_FOREACH (entry, &window->entries)
        TRY(keep_own_frames(window, entry));
    drop_detail(window);
    VEC_FOREACH (process, &window->processes)
        process->arguments = 0;
    window->buckets.count = 0;
    VEC_FOREACH (source, &window->sources)
        source->peak_ns = 0;
    return 0;
}

/* Lists entries of the processes that may run on. In sums, any that was not merged may. */
static int list_running(const Profile *profile, U32Vec *entries)
{
    AUTO_FREE bool *running = TRY_ALLOC(calloc(profile->processes.count + 1, sizeof(*running)));
    uint32_t last = seconds_last(profile, profile->start_ns, profile->end_ns);
    VEC_FOREACH (bucket, &profile->buckets)
        running[process_position(profile, bucket->entry)] |=
            last - bucket->second < RUNNING_SECONDS;
    entries->count = 0;
    for (uint32_t i = 0; i < profile->entries.count; i++)
        if (profile_is_sums(profile) || running[process_position(profile, i)])
            TRY(VEC_PUSH(entries, i));
    return 0;
}

static int join_process(Profile *to, const Profile *from, uint32_t position, uint32_t *processes)
{
    uint32_t *process = &processes[position];
    if (*process == 0)
        *process = (uint32_t)TRY(profile_add_process(to, &from->processes.items[position])) + 1;
    return (int)*process - 1;
}

static int join_thread(Profile *to, const Profile *from, uint32_t position, uint32_t *processes)
{
    Thread thread = from->threads.items[position];
    thread.process = TRY(join_process(to, from, thread.process, processes));
    thread.name = to->processes.items[thread.process].name;
    return profile_add_thread(to, &thread);
}

/* Joins the processes that look alike, and their entries. A merge would copy all the code too. */
static int join_processes(Profile *profile)
{
    CLEANUP(profile_deinit)
    Profile old = {
        .process_index = TAKE(profile->process_index),
        .thread_index = TAKE(profile->thread_index),
        .entry_index = TAKE(profile->entry_index),
    };
    old.processes = TAKE(profile->processes);
    old.threads = TAKE(profile->threads);
    old.entries = TAKE(profile->entries);
    AUTO_FREE uint32_t *processes = TRY_ALLOC(calloc(old.processes.count + 1, sizeof(*processes)));
    AUTO_FREE uint32_t *threads = TRY_ALLOC(calloc(old.threads.count + 1, sizeof(*threads)));
    for (uint32_t i = 0; i < old.threads.count; i++)
        threads[i] = TRY(join_thread(profile, &old, i, processes));
    VEC_FOREACH (entry, &old.entries) {
        entry->key.thread = threads[entry->key.thread];
        TRY(profile_add_entry(profile, &entry->key, entry->count));
    }
    VEC_FOREACH (cumulative, &profile->cumulative)
        cumulative->thread = threads[cumulative->thread];
    VEC_FOREACH (usage, &profile->usage)
        if (usage->scope == USAGE_OF_PROCESS)
            usage->process = TRY(join_process(profile, &old, usage->process, processes));
    return merge_usage(profile);
}

/* Merged processes have no memory at the start or the end, by which a leak is known. */
static bool keeps_its_process(const Profile *profile, const Usage *usage)
{
    return profile->end_ns - usage->end_ns < RUNNING_SECONDS * NS_PER_S ||
           usage->end_ns - usage->start_ns >= (profile->end_ns - profile->start_ns) / LASTING_PARTS;
}

/* Merges the processes that have both started and ended within the span. */
static int merge_ended(Sums *sums)
{
    Profile *profile = &sums->profile;
    AUTO_VEC U32Vec threads = {0};
    TRY(list_program_threads(profile, &threads));
    AUTO_FREE bool *running = TRY_ALLOC(calloc(profile->processes.count + 1, sizeof(*running)));
    VEC_FOREACH (entry, &sums->running)
        running[process_position(profile, *entry)] = true;
    VEC_FOREACH (usage, &profile->usage)
        if (usage->scope == USAGE_OF_PROCESS)
            running[usage->process] |= keeps_its_process(profile, usage);
    TRY(give_to_programs(profile, threads.items));
    profile_count_unsampled(profile);
    for (size_t i = 0; i < profile->processes.count; i++) {
        Process *process = &profile->processes.items[i];
        if (process->pid != 0 && process->started_ns >= profile->start_ns && !running[i])
            *process = process_merged(process);
    }
    TRY(join_processes(profile));
    return 0;
}

/* The totals have other threads afterwards, so their index is made anew. */
static int compact(Sums *sums)
{
    Profile *profile = &sums->profile;
    TRY(merge_ended(sums));
    sums->kept_processes = profile->processes.count;
    AUTO_VEC __typeof__(profile->cumulative) totals = TAKE(profile->cumulative);
    index_clear(&profile->cumulative_index);
    VEC_FOREACH (total, &totals)
        TRY(profile_add_cumulative(profile, total));
    return 0;
}

int sums_add(Sums *sums, Profile *profile)
{
    if (sums->profile.processes.count / 2 > MAX(sums->kept_processes, (size_t)PROCESSES_MIN / 2))
        TRY(compact(sums));
    TRY(loss_settle(profile));
    TRY(list_running(profile, &sums->running));
    if (!profile_is_sums(profile))
        TRY(sum_window(profile));
    TRY(merge_add(&sums->merge, profile));
    VEC_FOREACH (entry, &sums->running)
        *entry = sums->merge.entries.items[*entry];
    return 0;
}

int sums_finish(Sums *sums, Profile *profile)
{
    TRY(merge_ended(sums));
    index_deinit(&sums->profile.cumulative_index);
    *profile = TAKE(sums->profile);
    return 0;
}
