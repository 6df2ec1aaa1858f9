#include "export/xml/layout.h"

static uint64_t key_of(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Permutes the rows in place, so that row `order[i].value` lands at `i`. */
static void rearrange(Rows rows, Keyed *order)
{
    for (size_t first = 0; first < rows.count; first++) {
        Row displaced = rows.items[first];
        size_t gap = first;
        for (size_t from; (from = order[gap].value) != first; gap = from) {
            rows.items[gap] = rows.items[from];
            order[gap].value = gap;
        }
        rows.items[gap] = displaced;
        order[gap].value = gap;
    }
}

/* Two fields make a key. The sort is stable, so the least significant pair goes first. */
void rows_sort(Layout *layout, Rows rows, const RowField *fields, size_t count)
{
    if (rows.count < 2)
        return;
    Keyed *order = layout->sort_space.items;
    for (size_t i = 0; i < rows.count; i++)
        order[i].value = i;
    for (; count > 0; count -= MIN(count, 2U)) {
        for (size_t i = 0; i < rows.count; i++) {
            const uint32_t *field = rows.items[order[i].value].field;
            order[i].key =
                key_of(count > 1 ? field[fields[count - 2]] : 0, field[fields[count - 1]]);
        }
        sort_keyed(order, order + rows.count, rows.count);
    }
    rearrange(rows, order);
}

Rows rows_take(Rows *rows, RowField field, uint32_t value)
{
    Rows run = {.items = rows->items};
    for (; rows->count > 0 && rows->items->field[field] == value; rows->items++, rows->count--)
        run.count++;
    return run;
}

static uint32_t first_value(Rows rows, RowField field)
{
    return rows.count > 0 ? rows.items->field[field] : UINT32_MAX;
}

bool process_rows_take(ProcessRows *rows, RowField field, uint32_t *out_value, ProcessRows *out)
{
    uint32_t value = MIN(first_value(rows->on_cpu, field), first_value(rows->waits, field));
    *out_value = value = MIN(value, first_value(rows->usage, field));
    out->on_cpu = rows_take(&rows->on_cpu, field, value);
    out->waits = rows_take(&rows->waits, field, value);
    out->usage = rows_take(&rows->usage, field, value);
    return value != UINT32_MAX;
}

ProcessRows layout_sort_by_process(Layout *layout)
{
    ProcessRows rows = {rows_of(&layout->on_cpu), rows_of(&layout->waits),
                        rows_of(&layout->usage[USAGE_OF_PROCESS])};
    ROWS_SORT(layout, rows.on_cpu, ROW_PROCESS, ROW_CGROUP, ROW_THREAD, ROW_SYMBOL);
    ROWS_SORT(layout, rows.waits, ROW_PROCESS, ROW_CGROUP, ROW_THREAD, ROW_STACK);
    return rows;
}

void layout_deinit(Layout *layout)
{
    VEC_DEINIT(&layout->on_cpu);
    VEC_DEINIT(&layout->waits);
    for (size_t scope = 0; scope < ARRAY_LEN(layout->usage); scope++)
        VEC_DEINIT(&layout->usage[scope]);
    VEC_DEINIT(&layout->event_ids);
    VEC_DEINIT(&layout->sort_space);
    VEC_DEINIT(&layout->locations);
    VEC_DEINIT(&layout->location_numbers);
    VEC_DEINIT(&layout->symbol_ids);
    VEC_DEINIT(&layout->buckets);
    VEC_DEINIT(&layout->first_buckets);
}

static bool is_on_cpu(const Profile *profile, const ProfileEntry *entry)
{
    return profile->events.items[entry->key.event].kind == SAMPLE_ON_CPU;
}

/* A thread that waits is in a call, also in its innermost frame. */
static int find_used_locations(const Profile *profile, Layout *layout)
{
    TRY(VEC_EXTEND(&layout->location_numbers, profile->catalog.locations.count));
    LocationIds *ids = layout->location_numbers.items;
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->count.samples == 0)
            continue;
        const Stack *stack = &profile->stacks.items[entry->key.stack];
        const uint32_t *frames = profile_frames(profile, stack);
        uint32_t ticks = is_on_cpu(profile, entry);
        ids[frames[0]].tick |= ticks;
        for (uint32_t i = ticks; i < stack->depth; i++)
            ids[frames[i]].call_site = 1;
    }
    for (uint32_t i = 0; i < layout->location_numbers.count; i++)
        if (ids[i].tick || ids[i].call_site)
            TRY(VEC_PUSH(&layout->locations, i));
    return 0;
}

enum { LOCATION_KEYS = 4 };

/* The sort is stable, so it runs once for each key, the least significant first. */
static void order_locations(const Catalog *catalog, Layout *layout)
{
    size_t count = layout->locations.count;
    Keyed *order = layout->sort_space.items;
    for (size_t i = 0; i < count; i++)
        order[i].value = layout->locations.items[i];
    for (size_t by = 0; by < LOCATION_KEYS; by++) {
        for (size_t i = 0; i < count; i++) {
            const Location *location = &catalog->locations.items[order[i].value];
            const Symbol *symbol = &catalog->symbols.items[location->symbol];
            uint64_t keys[LOCATION_KEYS] = {location->offset, location->symbol, symbol->address,
                                            symbol->module};
            order[i].key = keys[by];
        }
        sort_keyed(order, order + count, count);
    }
    for (size_t i = 0; i < count; i++)
        layout->locations.items[i] = (uint32_t)order[i].value;
}

static int assign_ids(const Catalog *catalog, Layout *layout)
{
    TRY(VEC_EXTEND(&layout->symbol_ids, catalog->symbols.count));
    LocationIds last = {0};
    uint32_t last_symbol = 0;
    VEC_FOREACH (location, &layout->locations) {
        LocationIds *ids = &layout->location_numbers.items[*location];
        ids->tick = ids->tick ? ++last.tick : 0;
        ids->call_site = ids->call_site ? ++last.call_site : 0;
        uint32_t *symbol_id = &layout->symbol_ids.items[catalog->locations.items[*location].symbol];
        if (*symbol_id == 0)
            *symbol_id = ++last_symbol;
    }
    return 0;
}

static Row row_of(const Profile *profile, const Layout *layout, const ProfileEntry *entry)
{
    uint32_t leaf = profile_leaf(profile, entry);
    const Location *location = &profile->catalog.locations.items[leaf];
    Row row = {.entry = entry};
    row.field[ROW_PROCESS] = profile->threads.items[entry->key.thread].process;
    row.field[ROW_CGROUP] = entry->key.cgroup;
    row.field[ROW_THREAD] = entry->key.thread;
    row.field[ROW_SYMBOL] = layout->symbol_ids.items[location->symbol];
    row.field[ROW_MODULE] = profile->catalog.symbols.items[location->symbol].module;
    row.field[ROW_FILE] = location->file;
    row.field[ROW_LINE] = location->line;
    row.field[ROW_TICK] = layout->location_numbers.items[leaf].tick;
    row.field[ROW_STACK] = entry->key.stack;
    return row;
}

static int make_cpu_rows(const Profile *profile, Layout *layout)
{
    TRY(VEC_RESERVE(&layout->on_cpu, profile->entries.count));
    Keyed *order = layout->sort_space.items;
    size_t count = 0;
    for (size_t i = 0; i < profile->entries.count; i++) {
        const ProfileEntry *entry = &profile->entries.items[i];
        if (entry->count.samples > 0 && is_on_cpu(profile, entry))
            order[count++] = (Keyed){key_of(entry->key.event, (uint32_t)entry->key.cpu + 1), i};
    }
    sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++) {
        Row row = row_of(profile, layout, &profile->entries.items[order[i].value]);
        layout->series_count += i == 0 || order[i - 1].key != order[i].key;
        row.field[ROW_SERIES] = (uint32_t)layout->series_count - 1;
        layout->on_cpu.items[layout->on_cpu.count++] = row;
    }
    return 0;
}

static int make_wait_rows(const Profile *profile, Layout *layout)
{
    VEC_FOREACH (entry, &profile->entries)
        if (entry->count.samples > 0 && !is_on_cpu(profile, entry))
            TRY(VEC_PUSH(&layout->waits, row_of(profile, layout, entry)));
    return 0;
}

static int make_usage_rows(const Profile *profile, Layout *layout)
{
    VEC_FOREACH (usage, &profile->usage) {
        Row row = {.field[ROW_CGROUP] = usage->cgroup, .usage = usage};
        if (usage->scope == USAGE_OF_PROCESS)
            row.field[ROW_PROCESS] = usage->process;
        else
            row.field[ROW_SOURCE] = usage->source;
        TRY(VEC_PUSH(&layout->usage[usage->scope], row));
    }
    for (size_t scope = 0; scope < ARRAY_LEN(layout->usage); scope++)
        ROWS_SORT(layout, rows_of(&layout->usage[scope]), ROW_SOURCE, ROW_PROCESS, ROW_CGROUP);
    return 0;
}

static int number_events(const Profile *profile, Layout *layout)
{
    uint32_t next = 0;
    VEC_FOREACH (event, &profile->events) {
        TRY(VEC_PUSH(&layout->event_ids, next));
        next += event->kind == SAMPLE_ON_CPU;
    }
    return 0;
}

static int order_buckets(const Profile *profile, Layout *layout)
{
    TRY(VEC_RESERVE(&layout->buckets, profile->buckets.count));
    TRY(VEC_EXTEND(&layout->first_buckets, profile->entries.count + 1));
    Keyed *order = layout->sort_space.items;
    size_t count = 0;
    VEC_FOREACH (bucket, &profile->buckets)
        if (bucket->count.samples > 0)
            order[count++] = (Keyed){key_of(bucket->entry, bucket->second),
                                     (uint64_t)(bucket - profile->buckets.items)};
    sort_keyed(order, order + count, count);

    uint32_t *first = layout->first_buckets.items;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || order[i - 1].key != order[i].key) {
            TimeBucket bucket = {(uint32_t)(order[i].key >> 32), (uint32_t)order[i].key, {0}};
            layout->buckets.items[layout->buckets.count++] = bucket;
            first[bucket.entry + 1]++;
        }
        count_add(&layout->buckets.items[layout->buckets.count - 1].count,
                  profile->buckets.items[order[i].value].count);
    }
    for (size_t i = 0; i < profile->entries.count; i++)
        first[i + 1] += first[i];
    return 0;
}

int layout_build(const Profile *profile, Layout *layout)
{
    TRY(find_used_locations(profile, layout));
    size_t most = MAX(layout->locations.count, MAX(profile->entries.count, profile->buckets.count));
    TRY(VEC_RESERVE(&layout->sort_space, 2 * MAX(most, profile->usage.count) + 1));
    order_locations(&profile->catalog, layout);
    TRY(assign_ids(&profile->catalog, layout));
    TRY(make_cpu_rows(profile, layout));
    TRY(make_wait_rows(profile, layout));
    TRY(make_usage_rows(profile, layout));
    TRY(number_events(profile, layout));
    return order_buckets(profile, layout);
}
