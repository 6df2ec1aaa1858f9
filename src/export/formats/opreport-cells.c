#include "export/formats/opreport-cells.h"

#include <assert.h>

#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "export/formats/display-name.h"

typedef struct Group {
    uint32_t key; /* a process, or the name of a binary */
    uint32_t process;
    uint64_t samples;
} Group;

typedef struct Builder {
    const Profile *profile;
    bool by_process, call_graph;
    Cells *cells;
    U32Vec ranks; /* by the key of a group */
    Index index;
    U32Vec last_entry; /* by cell, plus one: recursion counts once for each stack */
} Builder;

static void builder_deinit(Builder *builder)
{
    VEC_DEINIT(&builder->ranks);
    index_deinit(&builder->index);
    VEC_DEINIT(&builder->last_entry);
}

void cells_deinit(Cells *cells)
{
    VEC_DEINIT(&cells->list);
    VEC_DEINIT(&cells->group_processes);
}

const char *cells_binary_name(const Profile *profile, const Process *process)
{
    return process->exe ? profile_text(profile, process->exe) : program_name(profile, process);
}

bool cells_take_run(CellRange *rest, size_t key_bytes, CellRange *run)
{
    run->first = rest->first;
    while (rest->first < rest->end && memcmp(&rest->first->key, &run->first->key, key_bytes) == 0)
        rest->first++;
    run->end = rest->first;
    return run->first < run->end;
}

static uint32_t process_of(const Profile *profile, const ProfileEntry *entry)
{
    return profile->threads.items[entry->key.thread].process;
}

static uint32_t group_key(const Builder *builder, uint32_t position)
{
    const Process *process = &builder->profile->processes.items[position];
    return builder->by_process ? position : process->exe ?: process->name;
}

static int compare_groups(const void *left, const void *right)
{
    const Group *a = left, *b = right;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->key, b->key);
}

/* Eclipse reads the first binary alone, so that should be the busiest. */
static int rank_groups(Builder *builder)
{
    AUTO_VEC VEC(Group) groups = {0};
    VEC_FOREACH (entry, &builder->profile->entries) {
        uint32_t process = process_of(builder->profile, entry);
        uint32_t key = group_key(builder, process);
        TRY(VEC_EXTEND(&groups, key + 1));
        assert(key < groups.count);
        groups.items[key] = (Group){key, process, groups.items[key].samples + entry->count.samples};
    }
    VEC_SORT(&groups, compare_groups);

    TRY(VEC_EXTEND(&builder->ranks, groups.count));
    for (size_t rank = 0; rank < groups.count && groups.items[rank].samples > 0; rank++) {
        builder->ranks.items[groups.items[rank].key] = rank;
        TRY(VEC_PUSH(&builder->cells->group_processes, groups.items[rank].process));
    }
    return 0;
}

static uint32_t count_cpus(const Profile *profile)
{
    uint32_t count = 0;
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.cpu < 0 || entry->key.cpu >= CPU_LIMIT)
            return 0;
        count = MAX(count, (uint32_t)entry->key.cpu + 1);
    }
    return count > 1 ? count : 0;
}

static CellKey key_of(const Builder *builder, const ProfileEntry *entry, uint32_t symbol)
{
    const Profile *profile = builder->profile;
    uint32_t process = process_of(profile, entry);
    uint32_t module = profile->catalog.symbols.items[symbol].module;
    uint32_t cpu_count = builder->cells->cpu_count;
    bool by_process = builder->by_process;
    bool is_binary =
        profile->catalog.modules.items[module].name == profile->processes.items[process].exe;
    uint32_t group = group_key(builder, process);
    assert(group < builder->ranks.count);
    return (CellKey){
        .group = builder->ranks.items[group],
        .thread = by_process ? entry->key.thread : 0,
        .module = is_binary && !by_process ? 0 : module + 1,
        .symbol = symbol,
        .class_id =
            cpu_count > 0 ? entry->key.event * cpu_count + entry->key.cpu : entry->key.event,
    };
}

static int find_cell(Builder *builder, const CellKey *key)
{
    uint64_t hash = hash_bytes(key, sizeof(*key));
    INDEX_FOREACH (i, &builder->index, hash)
        if (memcmp(&builder->cells->list.items[i].key, key, sizeof(*key)) == 0)
            return (int)i;
    TRY(VEC_PUSH(&builder->last_entry, 0));
    return INDEX_PUSH(&builder->index, hash, &builder->cells->list, (Cell){.key = *key});
}

static int count_in(Builder *builder, const ProfileEntry *entry, uint32_t symbol, CellKind kind,
                    uint32_t other)
{
    CellKey key = key_of(builder, entry, symbol);
    key.kind = kind;
    key.other = other;
    int cell = TRY(find_cell(builder, &key));

    uint32_t stamp = entry - builder->profile->entries.items + 1;
    if (builder->last_entry.items[cell] != stamp)
        builder->cells->list.items[cell].samples += entry->count.samples;
    builder->last_entry.items[cell] = stamp;
    return 0;
}

static int add_entry(Builder *builder, const ProfileEntry *entry)
{
    const Stack *stack = &builder->profile->stacks.items[entry->key.stack];
    const uint32_t *frames = profile_frames(builder->profile, stack);
    const Location *locations = builder->profile->catalog.locations.items;

    TRY(count_in(builder, entry, locations[frames[0]].symbol, CELL_OWN, frames[0]));
    for (uint32_t i = 1; builder->call_graph && i < stack->depth; i++) {
        uint32_t callee = locations[frames[i - 1]].symbol, caller = locations[frames[i]].symbol;
        TRY(count_in(builder, entry, callee, CELL_CALLER, caller));
        TRY(count_in(builder, entry, caller, CELL_CALLEE, callee));
    }
    return 0;
}

static int compare_cells(const void *left, const void *right)
{
    const Cell *first = left, *second = right;
    const CellKey *a = &first->key, *b = &second->key;
    int orders[] = {
        COMPARE(a->group, b->group),   COMPARE(a->thread, b->thread),
        COMPARE(a->module, b->module), COMPARE(second->symbol_samples, first->symbol_samples),
        COMPARE(a->symbol, b->symbol), COMPARE(a->kind, b->kind),
        COMPARE(a->other, b->other),
    };
    for (size_t i = 0; i < ARRAY_LEN(orders); i++)
        if (orders[i] != 0)
            return orders[i];
    return COMPARE(a->class_id, b->class_id);
}

static void sort_cells(Cells *cells)
{
    VEC_SORT(&cells->list, compare_cells);
    Cell *all = cells->list.items;
    CELLS_FOREACH (run, ((CellRange){all, all + cells->list.count}), symbol) {
        uint64_t samples = 0;
        for (const Cell *cell = run.first; cell < run.end; cell++)
            samples += cell->key.kind == CELL_OWN ? cell->samples : 0;
        for (const Cell *cell = run.first; cell < run.end; cell++)
            all[cell - all].symbol_samples = samples;
    }
    VEC_SORT(&cells->list, compare_cells);
}

int cells_build(Cells *cells, const Profile *profile, bool by_process, bool call_graph)
{
    CLEANUP(builder_deinit) Builder builder = {profile, by_process, call_graph, .cells = cells};
    cells->cpu_count = count_cpus(profile);
    cells->class_count = profile->events.count * MAX(cells->cpu_count, 1);
    TRY(rank_groups(&builder));
    VEC_FOREACH (entry, &profile->entries)
        if (entry->count.samples > 0)
            TRY(add_entry(&builder, entry));
    if (cells->list.count == 0)
        return -ENODATA;
    sort_cells(cells);
    return 0;
}
