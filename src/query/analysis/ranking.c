#include "query/analysis/ranking.h"

#include <assert.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/profile/abridged.h"
#include "common/profile/own-frame.h"

#define UNNAMED_MIN_PERCENT 0.1 /* a smaller share without names is not worth advice */

int ranking_new(Grouping by, const char *event, Ranking **out)
{
    CLEANUP(ranking_freep) Ranking *ranking = TRY_ALLOC(calloc(1, sizeof(*ranking)));
    ranking->by = by;
    ranking->code.granularity = by == BY_LINE     ? GRANULARITY_LINE
                                : by == BY_MODULE ? GRANULARITY_MODULE
                                                  : GRANULARITY_FUNCTION;
    ranking->event = TRY(strings_add(&ranking->code.strings, event));
    *out = TAKE(ranking);
    return 0;
}

void ranking_free(Ranking *ranking)
{
    if (!ranking)
        return;
    VEC_DEINIT(&ranking->rows);
    code_index_deinit(&ranking->code);
    groups_deinit(&ranking->groups);
    main_waits_deinit(&ranking->waits);
    map_deinit(&ranking->processes);
    VEC_DEINIT(&ranking->unnamed);
    VEC_DEINIT(&ranking->keys);
    VEC_DEINIT(&ranking->in_focus);
    free(ranking);
}

void ranking_focus(Ranking *ranking, Relation relation, const char *function)
{
    ranking->relation = relation;
    ranking->function = function;
}

bool ranking_is_of_time(const Ranking *ranking)
{
    return !ranking->is_not_cpu &&
           text_equal(ranking_text(ranking, ranking->unit), UNIT_NANOSECONDS);
}

double ranking_share(const Ranking *ranking, uint64_t weight)
{
    return percent_of(weight, ranking->total.weight);
}

/* Returns the position of the ranking's event in the profile, or one past the last. */
static int find_event(Ranking *ranking, const Profile *profile)
{
    VEC_FOREACH (event, &profile->events) {
        StringId name = TRY(code_index_string(&ranking->code, event->name));
        if (ranking->event != 0 && ranking->event != name)
            continue;
        ranking->event = name;
        ranking->kind = event->kind;
        ranking->is_not_cpu = event->is_not_cpu;
        ranking->lacks |= profile_lacks(profile);
        ranking->unit = TRY(code_index_string(&ranking->code, event->unit));
        return (int)(event - profile->events.items);
    }
    return (int)profile->events.count;
}

static void add_cumulative(Ranking *ranking, uint32_t position, Count count)
{
    RankRow *row = &ranking->rows.items[position];
    if (row->last_entry != ranking->entries)
        count_add(&row->cumulative, count);
    row->last_entry = ranking->entries;
}

static WantedFunction wanted_function(const Ranking *ranking)
{
    return (WantedFunction){ranking->function, ranking->is_pattern};
}

static int mark_focus(Ranking *ranking)
{
    while (ranking->in_focus.count < ranking->code.keys.count) {
        const CodeKey *key = &ranking->code.keys.items[ranking->in_focus.count];
        bool wanted = function_matches(wanted_function(ranking), ranking_text(ranking, key->name),
                                       ranking_text(ranking, key->linkage_name));
        TRY(VEC_PUSH(&ranking->in_focus, wanted));
    }
    return 0;
}

/* Calls of the function by itself are passed over, so that recursion hides no neighbour. */
static int add_neighbours(Ranking *ranking, size_t own, Count count)
{
    TRY(mark_focus(ranking));
    const U32Vec *keys = &ranking->keys;
    const bool *in_focus = ranking->in_focus.items;
    bool found = false;
    for (size_t i = 0; i < keys->count; i++) {
        if (!in_focus[keys->items[i]])
            continue;
        found = true;
        size_t neighbour = ranking->relation == RELATION_CALLERS ? i + 1 : i - 1;
        if (neighbour >= keys->count) {
            count_add(&ranking->alone, count);
        } else if (!in_focus[keys->items[neighbour]]) {
            add_cumulative(ranking, keys->items[neighbour], count);
            if (MIN(i, neighbour) == own)
                count_add(&ranking->rows.items[keys->items[neighbour]].own, count);
        }
    }
    if (found)
        count_add(&ranking->focused, count);
    return 0;
}

static int add_code(Ranking *ranking, const ProfileEntry *entry)
{
    TRY(code_index_expand(&ranking->code, entry->key.stack, &ranking->keys));
    TRY(VEC_EXTEND(&ranking->rows, ranking->code.keys.count));
    ranking->entries++;
    size_t own = code_index_own_position(&ranking->code, entry);
    if (ranking->relation != RELATION_NONE)
        return add_neighbours(ranking, own, entry->count);
    count_add(&ranking->rows.items[ranking->keys.items[own]].own, entry->count);
    TRY(main_waits_add(&ranking->waits, &ranking->code, ranking->keys.items[own], entry));
    VEC_FOREACH (key, &ranking->keys)
        add_cumulative(ranking, *key, entry->count);
    return 0;
}

/* A stand-in counts only by module. It gets a row even so, as its module must be known. */
static int add_summed_code(Ranking *ranking, const Profile *profile, uint32_t event)
{
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.event != event)
            continue;
        uint32_t key = TRY(code_index_key_at(&ranking->code, profile_leaf(profile, entry)));
        TRY(VEC_EXTEND(&ranking->rows, ranking->code.keys.count));
        if (ranking->by == BY_MODULE ||
            !location_is_stand_in(&profile->catalog, profile_leaf(profile, entry)))
            count_add(&ranking->rows.items[key].own, entry->count);
    }
    VEC_FOREACH (total, &profile->cumulative) {
        if (total->event != event || total->of_module != (ranking->by == BY_MODULE))
            continue;
        uint32_t key = TRY(code_index_key_at(&ranking->code, total->location));
        TRY(VEC_EXTEND(&ranking->rows, ranking->code.keys.count));
        if (!cumulative_is_bound(profile, total))
            count_add(&ranking->rows.items[key].cumulative, total->count);
    }
    return 0;
}

static int add_all_code(Ranking *ranking, const Profile *profile, uint32_t event)
{
    if (profile_is_sums(profile))
        return add_summed_code(ranking, profile, event);
    VEC_FOREACH (entry, &profile->entries)
        if (entry->key.event == event)
            TRY(add_code(ranking, entry));
    return 0;
}

static int add_to_group(Ranking *ranking, uint32_t row, Count count)
{
    TRY(VEC_EXTEND(&ranking->rows, ranking->groups.list.count));
    count_add(&ranking->rows.items[row].own, count);
    count_add(&ranking->rows.items[row].cumulative, count);
    return 0;
}

static int count_process(Ranking *ranking, uint32_t row, const Process *process, SampleKind kind)
{
    const Source *source = &ranking->code.profile->sources.items[process->source];
    StringId host = TRY(code_index_string(&ranking->code, source->host));
    uint64_t identity =
        hash_pair(hash_pair((uint64_t)row << 32 | host, process->pid), process->started_ns);
    if (process->pid == PID_MERGED) {
        ranking->rows.items[row].processes += process->merged - process->unsampled[kind];
    } else if (grouping_counts_processes(ranking->by) && !map_get(&ranking->processes, identity)) {
        TRY(map_put(&ranking->processes, identity, ranking));
        ranking->rows.items[row].processes++;
    }
    return 0;
}

/* Returns the row of the entry's thread, or -ENOMEM. */
static int add_thread(Ranking *ranking, const ProfileEntry *entry)
{
    const Process *process = profile_process_of(ranking->code.profile, entry);
    uint32_t position = TRY(groups_add_entry(&ranking->groups, ranking->by, &ranking->code, entry));
    TRY(VEC_EXTEND(&ranking->rows, ranking->groups.list.count));
    TRY(count_process(ranking, position, process, profile_kind_of(ranking->code.profile, entry)));
    RankRow *row = &ranking->rows.items[position];
    if ((ranking->by == BY_PROCESS || ranking->by == BY_THREAD) && process->pid != PID_MERGED) {
        row->user = (StringId)TRY(group_name_user(&ranking->code, process)) ?: row->user;
        if (process->arguments)
            row->arguments = TRY(code_index_string(&ranking->code, process->arguments));
    }
    return (int)position;
}

static int add_groups(Ranking *ranking, const Profile *profile, uint32_t event)
{
    bool follows_thread =
        ranking->by != BY_CGROUP && ranking->by != BY_WAIT && ranking->by != BY_STACK;
    AUTO_VEC U32Vec thread_rows = {0}; /* plus one */
    TRY(VEC_EXTEND(&thread_rows, profile->threads.count));
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.event != event || entry->count.samples == 0)
            continue;
        assert(thread_rows.items);
        uint32_t *known = &thread_rows.items[entry->key.thread];
        if (follows_thread && *known == 0)
            *known = (uint32_t)TRY(add_thread(ranking, entry)) + 1;
        uint32_t row = follows_thread ? *known - 1
                                      : (uint32_t)TRY(groups_add_entry(
                                            &ranking->groups, ranking->by, &ranking->code, entry));
        TRY(add_to_group(ranking, row, entry->count));
        TRY(main_waits_add(&ranking->waits, &ranking->code, row, entry));
    }
    return 0;
}

static int add_cpus(Ranking *ranking, const Profile *profile, uint32_t event, Count total)
{
    VEC_FOREACH (cpu, &profile->cpus) {
        Count count = group_count_cpu(profile, cpu, total);
        if (cpu->event != event || count.samples + count.missed == 0 || total.samples == 0)
            continue;
        uint32_t row = TRY(groups_add_cpu(&ranking->groups, &ranking->code, cpu));
        TRY(add_to_group(ranking, row, count));
    }
    return 0;
}

static int note_unnamed(Ranking *ranking, const Profile *profile, const ProfileEntry *entry)
{
    const Location *location = &profile->catalog.locations.items[own_location(profile, entry)];
    const Symbol *symbol = &profile->catalog.symbols.items[location->symbol];
    if (!catalog_lacks_name(&profile->catalog, symbol))
        return 0;
    size_t module = TRY(code_index_module(&ranking->code, symbol->module));
    TRY(VEC_EXTEND(&ranking->unnamed, module + 1));
    count_add(&ranking->unnamed.items[module], entry->count);
    return 0;
}

static bool has_kernel_names(const Catalog *catalog)
{
    VEC_FOREACH (symbol, &catalog->symbols) {
        const char *module = catalog_text(catalog, catalog->modules.items[symbol->module].name);
        if (symbol->resolved && text_equal(module, MODULE_KERNEL))
            return true;
    }
    return false;
}

int ranking_add(Ranking *ranking, const Profile *profile)
{
    TRY(code_index_begin(&ranking->code, profile));
    ranking->is_pattern =
        function_prefer_exact(wanted_function(ranking), &profile->catalog).is_pattern;
    uint32_t event = TRY(find_event(ranking, profile));
    ranking->has_kernel_names = ranking->has_kernel_names || has_kernel_names(&profile->catalog);
    Count total = {0};
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.event != event)
            continue;
        count_add(&total, entry->count);
        TRY(note_unnamed(ranking, profile, entry));
    }
    count_add(&ranking->total, total);
    if (ranking->by == BY_CPU)
        return add_cpus(ranking, profile, event, total);
    return ranking_is_of_code(ranking) ? add_all_code(ranking, profile, event)
                                       : add_groups(ranking, profile, event);
}

typedef struct Order {
    const Ranking *ranking;
    bool cumulative;
} Order;

static int compare_texts(const Ranking *ranking, StringId a, StringId b)
{
    return a == b ? 0 : strcmp(ranking_text(ranking, a), ranking_text(ranking, b));
}

static int compare_modules(const Ranking *ranking, uint32_t left, uint32_t right)
{
    const CodeModule *a = &ranking->code.modules.items[left];
    const CodeModule *b = &ranking->code.modules.items[right];
    return compare_texts(ranking, a->path, b->path)
               ?: compare_texts(ranking, a->build_id, b->build_id);
}

static int compare_code(const Ranking *ranking, const CodeKey *a, const CodeKey *b)
{
    int by_name =
        compare_texts(ranking, a->name, b->name) ?: compare_modules(ranking, a->module, b->module);
    return by_name ?: compare_texts(ranking, a->file, b->file) ?: COMPARE(a->line, b->line);
}

/* Equal rows go by name, so that their order does not depend on where the samples were kept. */
static int compare_names(const Ranking *ranking, uint32_t a, uint32_t b)
{
    if (ranking_is_of_code(ranking))
        return compare_code(ranking, &ranking->code.keys.items[a], &ranking->code.keys.items[b]);
    return group_compare(&ranking->groups, &ranking->code, &ranking->groups.list.items[a],
                         &ranking->groups.list.items[b]);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const Order *order = context;
    const RankRow *a = &order->ranking->rows.items[*(const uint32_t *)left];
    const RankRow *b = &order->ranking->rows.items[*(const uint32_t *)right];
    int by_own = COMPARE(b->own.weight, a->own.weight);
    int by_cumulative = COMPARE(b->cumulative.weight, a->cumulative.weight);
    return (order->cumulative ? by_cumulative ?: by_own : by_own ?: by_cumulative) ?: compare_names(order->ranking, *(const uint32_t *)left, *(const uint32_t *)right);
}

static void keep_first(Order *order, size_t limit, U32Vec *rows)
{
    if (rows->count > 1)
        qsort_r(rows->items, rows->count, sizeof(uint32_t), compare_rows, order);
    rows->count = MIN(rows->count, limit);
}

/* Of a million rows, few beat the last of the best so far, and only those are sorted. */
int ranking_sort(const Ranking *ranking, bool cumulative, size_t limit, U32Vec *out)
{
    Order order = {ranking, cumulative};
    limit = limit ?: SIZE_MAX;
    bool has_last = false;
    for (uint32_t i = 0; i < ranking->rows.count; i++) {
        if (ranking->rows.items[i].cumulative.samples == 0 ||
            (has_last && compare_rows(&i, &out->items[limit - 1], &order) > 0))
            continue;
        TRY(VEC_PUSH(out, i));
        if (out->count / 2 >= limit) {
            keep_first(&order, limit, out);
            has_last = true;
        }
    }
    keep_first(&order, limit, out);
    return 0;
}

static bool has_more_unnamed(const Ranking *ranking, uint32_t a, uint32_t b)
{
    const Count *counts = ranking->unnamed.items;
    return (COMPARE(counts[b].weight, counts[a].weight) ?: compare_modules(ranking, a, b)) < 0;
}

UnnamedModules ranking_unnamed_modules(const Ranking *ranking)
{
    const Count *counts = ranking->unnamed.items;
    UnnamedModules unnamed = {0};
    for (uint32_t module = 0; module < ranking->unnamed.count; module++) {
        if (ranking_share(ranking, counts[module].weight) < UNNAMED_MIN_PERCENT)
            continue;
        size_t i = unnamed.count;
        for (; i > 0 && has_more_unnamed(ranking, module, unnamed.modules[i - 1]); i--)
            unnamed.modules[i] = unnamed.modules[i - 1];
        unnamed.modules[i] = module;
        unnamed.count += unnamed.count < UNNAMED_MODULES_MAX;
    }
    return unnamed;
}
