#include "export/xml/sums.h"

#include <inttypes.h>

#include "common/base/text.h"

void stated_sums_deinit(StatedSums *sums)
{
    VEC_DEINIT(&sums->list);
    index_deinit(&sums->index);
}

static int find_sum(StatedSums *sums, const SumKey *key)
{
    uint64_t hash = hash_bytes(key, sizeof(*key));
    INDEX_FOREACH (i, &sums->index, hash)
        if (memcmp(&sums->list.items[i].key, key, sizeof(*key)) == 0)
            return (int)i;
    return INDEX_PUSH(&sums->index, hash, &sums->list, (Sum){.key = *key});
}

int stated_sums_add(StatedSums *sums, const StatedSum *stated)
{
    int position = TRY(find_sum(sums, &stated->key));
    count_add(&sums->list.items[position].stated, stated->count);
    sums->list.items[position].line = stated->line;
    return 0;
}

static int add_entry(StatedSums *sums, const Profile *profile, const ProfileEntry *entry)
{
    uint32_t thread = entry->key.thread;
    StringId cgroup = entry->key.cgroup;
    uint32_t leaf = profile_leaf(profile, entry);
    const Location *location = &profile->catalog.locations.items[leaf];
    const SumScope scopes[] = {
        {SUM_PROFILE, {0}},
        {SUM_SYMBOL_DATA, {location->symbol}},
        {SUM_LINE, {location->symbol, location->file, location->line}},
        {SUM_TICK, {leaf}},
        {SUM_PROCESS, {profile->threads.items[thread].process, 0, cgroup}},
        {SUM_THREAD, {thread, 0, cgroup}},
        {SUM_MODULE, {thread, profile->catalog.symbols.items[location->symbol].module, cgroup}},
        {SUM_SYMBOL, {thread, location->symbol, cgroup}},
    };
    for (size_t i = 0; i < ARRAY_LEN(scopes); i++) {
        int position = TRY(find_sum(sums, &(SumKey){scopes[i], entry->key.event, entry->key.cpu}));
        count_add(&sums->list.items[position].of_stacks, entry->count);
    }
    return 0;
}

static const char *symbol_name(const Profile *profile, uint32_t symbol)
{
    return profile_text(profile, profile->catalog.symbols.items[symbol].name);
}

static void describe(const Profile *profile, const SumScope *scope, Buffer *out)
{
    const uint32_t *of = scope->of;
    switch (scope->level) {
    case SUM_PROFILE:
        buffer_append_text(out, "Profile");
        return;
    case SUM_SYMBOL_DATA:
        buffer_printf(out, "SymbolData %.200s", symbol_name(profile, of[0]));
        return;
    case SUM_LINE:
        buffer_printf(out, "LineNumber %u of %.200s", of[2], symbol_name(profile, of[0]));
        return;
    case SUM_TICK:
        buffer_printf(out, "VmaOffsetTick at offset %" PRIu64 " of %.200s",
                      profile->catalog.locations.items[of[0]].offset,
                      symbol_name(profile, profile->catalog.locations.items[of[0]].symbol));
        return;
    case SUM_PROCESS:
        buffer_printf(out, "Process %u", profile->processes.items[of[0]].pid);
        return;
    case SUM_MODULE:
        buffer_printf(out, "Module %.200s in ",
                      profile_text(profile, profile->catalog.modules.items[of[1]].name));
        break;
    case SUM_SYMBOL:
        buffer_printf(out, "Symbol %.200s in ", symbol_name(profile, of[1]));
        break;
    case SUM_THREAD:
        break;
    }
    buffer_printf(out, "Thread %u", profile->threads.items[of[0]].tid);
}

static int report_mismatch(const Profile *profile, const Sum *sum, Error *error)
{
    CLEANUP(buffer_deinit) Buffer start = {0};
    if (sum->line > 0)
        buffer_printf(&start, "line %d: ", sum->line);
    buffer_append_text(&start, "the sums do not hold: ");
    describe(profile, &sum->key.scope, &start);
    return ERROR(error, -EBADMSG,
                 "%s has %" PRIu64 " samples of %s weighing %" PRIu64
                 ", but its stacks have %" PRIu64 " weighing %" PRIu64,
                 buffer_text(&start), sum->stated.samples,
                 profile_text(profile, profile->events.items[sum->key.event].name),
                 sum->stated.weight, sum->of_stacks.samples, sum->of_stacks.weight);
}

int stated_sums_check(StatedSums *sums, const Profile *profile, Error *error)
{
    VEC_FOREACH (entry, &profile->entries)
        if (profile->events.items[entry->key.event].kind == SAMPLE_ON_CPU)
            TRY(add_entry(sums, profile, entry));
    VEC_FOREACH (sum, &sums->list) {
        /* LineNumberList is optional. */
        bool unlisted_line = sum->key.scope.level == SUM_LINE && sum->line == 0;
        if (!unlisted_line && (sum->stated.samples != sum->of_stacks.samples ||
                               sum->stated.weight != sum->of_stacks.weight))
            return report_mismatch(profile, sum, error);
    }
    return 0;
}

typedef struct EventTotal {
    uint64_t of_cpus, of_stacks;
} EventTotal;

int stated_sums_check_cpus(const Profile *profile, Error *error)
{
    AUTO_VEC VEC(EventTotal) samples = {0};
    TRY(VEC_EXTEND(&samples, profile->events.count));
    if (!samples.items)
        return 0;
    VEC_FOREACH (cpu, &profile->cpus)
        samples.items[cpu->event].of_cpus += cpu->samples;
    VEC_FOREACH (entry, &profile->entries)
        samples.items[entry->key.event].of_stacks += entry->count.samples;
    for (size_t i = 0; i < samples.count; i++)
        if (samples.items[i].of_cpus != samples.items[i].of_stacks)
            return ERROR(error, -EBADMSG,
                         "the sums do not hold: the CPUs have %" PRIu64
                         " samples of %s, but the stacks have %" PRIu64,
                         samples.items[i].of_cpus,
                         profile_text(profile, profile->events.items[i].name),
                         samples.items[i].of_stacks);
    return 0;
}
