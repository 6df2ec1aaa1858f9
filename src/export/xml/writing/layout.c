#include "export/xml/writing/layout.h"

static uint64_t key_of(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Puts row `order[i].value` at `i`, cycle by cycle. */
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

/* Two fields make a key. The sort is stable, so the pair that matters least goes first. */
void rows_sort(Layout *layout, Rows rows, const RowField *fields, size_t count)
{
    if (rows.count < 2)
        return;
    Keyed *order = layout->sorting_room.items;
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

void layout_deinit(Layout *layout)
{
    VEC_DEINIT(&layout->rows);
    VEC_DEINIT(&layout->sorting_room);
    VEC_DEINIT(&layout->places);
    VEC_DEINIT(&layout->place_ids);
    VEC_DEINIT(&layout->symbol_ids);
    VEC_DEINIT(&layout->moments);
    VEC_DEINIT(&layout->first_moments);
}

static int find_used_places(const Profile *profile, Layout *layout)
{
    TRY(VEC_EXTEND(&layout->place_ids, profile->catalog.places.count));
    PlaceIds *ids = layout->place_ids.items;
    VEC_FOREACH (tally, &profile->tallies) {
        if (tally->count.samples == 0)
            continue;
        const Stack *stack = &profile->stacks.items[tally->key.stack];
        const uint32_t *frames = profile_frames(profile, stack);
        ids[frames[0]].tick = 1;
        for (uint32_t i = 1; i < stack->depth; i++)
            ids[frames[i]].call_site = 1;
    }
    for (uint32_t i = 0; i < layout->place_ids.count; i++)
        if (ids[i].tick || ids[i].call_site)
            TRY(VEC_PUSH(&layout->places, i));
    return 0;
}

enum { PLACE_KEYS = 4 };

/* By one key after the other, from the one that matters least. */
static void order_places(const Catalog *catalog, Layout *layout)
{
    size_t count = layout->places.count;
    Keyed *order = layout->sorting_room.items;
    for (size_t i = 0; i < count; i++)
        order[i].value = layout->places.items[i];
    for (size_t by = 0; by < PLACE_KEYS; by++) {
        for (size_t i = 0; i < count; i++) {
            const Place *place = &catalog->places.items[order[i].value];
            const Symbol *symbol = &catalog->symbols.items[place->symbol];
            uint64_t keys[PLACE_KEYS] = {place->offset, place->symbol, symbol->address,
                                         symbol->module};
            order[i].key = keys[by];
        }
        sort_keyed(order, order + count, count);
    }
    for (size_t i = 0; i < count; i++)
        layout->places.items[i] = (uint32_t)order[i].value;
}

static int assign_ids(const Catalog *catalog, Layout *layout)
{
    TRY(VEC_EXTEND(&layout->symbol_ids, catalog->symbols.count));
    PlaceIds last = {0};
    uint32_t last_symbol = 0;
    VEC_FOREACH (place, &layout->places) {
        PlaceIds *ids = &layout->place_ids.items[*place];
        ids->tick = ids->tick ? ++last.tick : 0;
        ids->call_site = ids->call_site ? ++last.call_site : 0;
        uint32_t *symbol_id = &layout->symbol_ids.items[catalog->places.items[*place].symbol];
        if (*symbol_id == 0)
            *symbol_id = ++last_symbol;
    }
    return 0;
}

static Row row_of(const Profile *profile, const Layout *layout, const Tally *tally)
{
    uint32_t leaf = profile_leaf(profile, tally);
    const Place *place = &profile->catalog.places.items[leaf];
    Row row = {.tally = tally};
    row.field[ROW_PROCESS] = profile->threads.items[tally->key.thread].process;
    row.field[ROW_THREAD] = tally->key.thread;
    row.field[ROW_SYMBOL] = layout->symbol_ids.items[place->symbol];
    row.field[ROW_MODULE] = profile->catalog.symbols.items[place->symbol].module;
    row.field[ROW_FILE] = place->file;
    row.field[ROW_LINE] = place->line;
    row.field[ROW_TICK] = layout->place_ids.items[leaf].tick;
    row.field[ROW_STACK] = tally->key.stack;
    return row;
}

static int make_rows(const Profile *profile, Layout *layout)
{
    TRY(VEC_RESERVE(&layout->rows, profile->tallies.count));
    Keyed *order = layout->sorting_room.items;
    size_t count = 0;
    for (size_t i = 0; i < profile->tallies.count; i++) {
        const Tally *tally = &profile->tallies.items[i];
        if (tally->count.samples > 0)
            order[count++] = (Keyed){key_of(tally->key.event, (uint32_t)tally->key.cpu + 1), i};
    }
    sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++) {
        Row row = row_of(profile, layout, &profile->tallies.items[order[i].value]);
        layout->series_count += i == 0 || order[i - 1].key != order[i].key;
        row.field[ROW_SERIES] = (uint32_t)layout->series_count - 1;
        layout->rows.items[layout->rows.count++] = row;
    }
    return 0;
}

static int order_moments(const Profile *profile, Layout *layout)
{
    TRY(VEC_RESERVE(&layout->moments, profile->moments.count));
    TRY(VEC_EXTEND(&layout->first_moments, profile->tallies.count + 1));
    Keyed *order = layout->sorting_room.items;
    size_t count = 0;
    VEC_FOREACH (moment, &profile->moments)
        if (moment->samples > 0)
            order[count++] = (Keyed){key_of(moment->tally, moment->second), moment->samples};
    sort_keyed(order, order + count, count);

    uint32_t *first = layout->first_moments.items;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || order[i - 1].key != order[i].key) {
            Moment moment = {(uint32_t)(order[i].key >> 32), (uint32_t)order[i].key, 0};
            layout->moments.items[layout->moments.count++] = moment;
            first[moment.tally + 1]++;
        }
        layout->moments.items[layout->moments.count - 1].samples += (uint32_t)order[i].value;
    }
    for (size_t i = 0; i < profile->tallies.count; i++)
        first[i + 1] += first[i];
    return 0;
}

int layout_build(const Profile *profile, Layout *layout)
{
    TRY(find_used_places(profile, layout));
    size_t most = MAX(layout->places.count, MAX(profile->tallies.count, profile->moments.count));
    TRY(VEC_RESERVE(&layout->sorting_room, 2 * most + 1));
    order_places(&profile->catalog, layout);
    TRY(assign_ids(&profile->catalog, layout));
    TRY(make_rows(profile, layout));
    return order_moments(profile, layout);
}
