/* A window is turned into sums where it lies, and from there on it is merged as any sums are. */
#include "history/steps/sums.h"

#include <string.h>

#include "common/base/map.h"
#include "common/profile/idle.h"
#include "common/profile/loss.h"
#include "common/profile/merge.h"
#include "history/steps/cumulative.h"

/* Beyond so many, those that still run count again, which is few against so many. */
enum { PROCESSES_REMEMBERED = 200000 };

struct Sums {
    Profile profile;
    Merge merge;
    Map counted; /* has the hash of each process that an earlier window held */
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
    map_deinit(&sums->counted);
    free(sums);
}

/* Adds a process to its program's number, and returns the program's position in the window. */
static int add_to_program(Sums *sums, Profile *window, uint32_t position)
{
    Process process = window->processes.items[position];
    if (process.pid == 0 || process.merged > 0)
        return (int)position;
    const char *name = profile_text(window, process.name);
    uint64_t hash =
        hash_pair(hash_pair(process.pid, process.started_ns), hash_bytes(name, strlen(name)));
    Process program = process_merged(&process);
    if (map_get(&sums->counted, hash))
        program.merged = 0;
    TRY(map_put(&sums->counted, hash, sums));
    return profile_add_process(window, &program);
}

/* Gives each program's entries to one thread, but those of the idle loop to another. */
static int merge_processes(Sums *sums, Profile *window)
{
    AUTO_FREE uint32_t *programs =
        TRY_ALLOC(calloc(window->processes.count + 1, sizeof(*programs)));
    VEC_FOREACH (entry, &window->entries) {
        uint32_t process = window->threads.items[entry->key.thread].process;
        if (programs[process] == 0)
            programs[process] = (uint32_t)TRY(add_to_program(sums, window, process)) + 1;
        Thread thread = {.process = programs[process] - 1,
                         .tid = entry_is_idle(window, entry) ? TID_IDLE : PID_MERGED};
        entry->key.thread = TRY(profile_add_thread(window, &thread));
    }
    return 0;
}

/* What is left is the innermost symbol, with the innermost function that was inlined there. */
static int drop_callers(Profile *window)
{
    Catalog *catalog = &window->catalog;
    VEC_FOREACH (entry, &window->entries) {
        const Location *leaf = &catalog->locations.items[profile_leaf(window, entry)];
        Location function = {.symbol = leaf->symbol, .inlined_count = leaf->inlined_count > 0};
        Inlined inlined = leaf->inlined_count > 0 ? *catalog_inlined(catalog, leaf) : (Inlined){0};
        inlined.line = 0;
        uint32_t location = TRY(catalog_add_location(catalog, &function, &inlined));
        bool truncated = window->stacks.items[entry->key.stack].truncated;
        entry->key.stack = TRY(profile_add_stack(window, &location, 1, truncated));
    }
    return 0;
}

int sums_add(Sums *sums, Profile *profile)
{
    if (sums->counted.entries.count > PROCESSES_REMEMBERED)
        map_deinit(&sums->counted);
    TRY(loss_settle(profile));
    profile->buckets.count = 0;
    VEC_FOREACH (source, &profile->sources)
        source->peak_ns = 0;
    if (profile->cumulative.count == 0) {
        TRY(merge_processes(sums, profile));
        TRY(cumulative_count(profile));
        TRY(drop_callers(profile));
    }
    return merge_add(&sums->merge, profile);
}

int sums_finish(Sums *sums, Profile *profile)
{
    /* After a pause, all of a program's processes may have been counted before. */
    VEC_FOREACH (process, &sums->profile.processes)
        if (process->pid == PID_MERGED)
            process->merged = MAX(process->merged, 1U);
    *profile = TAKE(sums->profile);
    return 0;
}
