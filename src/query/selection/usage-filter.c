#include "query/selection/usage-filter.h"

#include <assert.h>

#include "common/base/map.h"

typedef struct UsageFilter {
    const Selection *selection;
    Profile *profile;
    VEC(bool) sources, processes; /* whether each is selected */
    Map cgroups;                  /* those that hold a selected process, by cgroup_key() */
} UsageFilter;

static void usage_filter_deinit(UsageFilter *filter)
{
    VEC_DEINIT(&filter->sources);
    VEC_DEINIT(&filter->processes);
    map_deinit(&filter->cgroups);
}

static uint64_t cgroup_key(uint32_t source, const char *path, size_t size)
{
    return hash_pair(source, hash_bytes(path, size));
}

/* Notes a cgroup and those above it. */
static int note_cgroup(UsageFilter *filter, uint32_t process, StringId cgroup)
{
    assert(filter->processes.items);
    uint32_t source = filter->profile->processes.items[process].source;
    const char *path = profile_text(filter->profile, cgroup);
    for (size_t size = strlen(path); size > 0 && filter->processes.items[process]; size--)
        if (size == 1 || path[size] == '/' || path[size] == '\0')
            TRY(map_put(&filter->cgroups, cgroup_key(source, path, size), filter));
    return 0;
}

static int choose(UsageFilter *filter, const U32Vec *sampled)
{
    const Profile *profile = filter->profile;
    for (uint32_t i = 0; i < profile->sources.count; i++)
        TRY(VEC_PUSH(&filter->sources, match_source(filter->selection, profile, i)));
    for (size_t i = 0; i < profile->processes.count; i++) {
        bool chosen = selection_splits_processes(filter->selection)
                          ? sampled->items[i]
                          : match_process(filter->selection, profile, &profile->processes.items[i]);
        TRY(VEC_PUSH(&filter->processes, chosen));
    }
    if (!selection_chooses_processes(filter->selection))
        return 0;
    VEC_FOREACH (entry, &profile->entries)
        TRY(note_cgroup(filter, profile->threads.items[entry->key.thread].process,
                        entry->key.cgroup));
    VEC_FOREACH (usage, &profile->usage)
        if (usage->scope == USAGE_OF_PROCESS)
            TRY(note_cgroup(filter, usage->process, usage->cgroup));
    return 0;
}

static bool is_chosen(const UsageFilter *filter, const Usage *usage)
{
    const char *cgroup = profile_text(filter->profile, usage->cgroup);
    assert(filter->sources.items);
    if (!filter->sources.items[usage->source])
        return false;
    if (usage->scope == USAGE_OF_MACHINE)
        return true;
    if (!match_cgroup(filter->selection, cgroup))
        return false;
    if (usage->scope == USAGE_OF_PROCESS) {
        assert(filter->processes.items);
        return filter->processes.items[usage->process];
    }
    return !selection_chooses_processes(filter->selection) ||
           map_get(&filter->cgroups, cgroup_key(usage->source, cgroup, strlen(cgroup)));
}

int usage_filter_apply(const Selection *selection, Span span, const U32Vec *sampled,
                       Profile *profile)
{
    if (profile->usage.count == 0)
        return 0;
    CLEANUP(usage_filter_deinit) UsageFilter filter = {.selection = selection, .profile = profile};
    TRY(choose(&filter, sampled));
    size_t kept = 0;
    VEC_FOREACH (usage, &profile->usage) {
        bool is_whole = usage->start_ns >= span.start_ns && usage->end_ns <= span.end_ns;
        bool overlaps = usage->start_ns < span.end_ns && usage->end_ns > span.start_ns;
        if ((is_whole || overlaps) && is_chosen(&filter, usage))
            profile->usage.items[kept++] = usage_within(usage, span.start_ns, span.end_ns);
    }
    profile->usage.count = kept;
    return 0;
}
