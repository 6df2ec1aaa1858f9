#include "export/xml/writing/layout.h"

typedef struct RowOrder {
    const Profile *profile;
    const RowField *fields;
    size_t count;
} RowOrder;

/* From the root inwards: neighbours then share most of their text, which gzip rewards. */
static int compare_stacks(const Profile *profile, const Stack *a, const Stack *b)
{
    const uint32_t *a_frames = profile_frames(profile, a);
    const uint32_t *b_frames = profile_frames(profile, b);
    uint32_t i = a->depth;
    uint32_t j = b->depth;
    for (; i > 0 && j > 0; i--, j--)
        if (a_frames[i - 1] != b_frames[j - 1])
            return COMPARE(a_frames[i - 1], b_frames[j - 1]);
    return COMPARE(i, j) ?: COMPARE(a, b);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const RowOrder *order = context;
    const uint32_t *a = ((const Row *)left)->field;
    const uint32_t *b = ((const Row *)right)->field;
    const Stack *stacks = order->profile->stacks.items;
    for (const RowField *field = order->fields; field < order->fields + order->count; field++) {
        if (a[*field] == b[*field])
            continue;
        if (*field == ROW_STACK)
            return compare_stacks(order->profile, &stacks[a[ROW_STACK]], &stacks[b[ROW_STACK]]);
        return COMPARE(a[*field], b[*field]);
    }
    return 0;
}

void rows_sort(const Profile *profile, Rows rows, const RowField *fields, size_t count)
{
    if (rows.count > 1)
        qsort_r(rows.items, rows.count, sizeof(Row), compare_rows,
                &(RowOrder){profile, fields, count});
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

static int compare_places(const void *left, const void *right, void *context)
{
    const Catalog *catalog = context;
    const Place *a = &catalog->places.items[*(const uint32_t *)left];
    const Place *b = &catalog->places.items[*(const uint32_t *)right];
    if (a->symbol == b->symbol)
        return COMPARE(a->offset, b->offset) ?: COMPARE(a, b);
    const Symbol *x = &catalog->symbols.items[a->symbol];
    const Symbol *y = &catalog->symbols.items[b->symbol];
    return COMPARE(x->module, y->module) ?: COMPARE(x->address, y->address) ?: COMPARE(x, y);
}

static int assign_ids(const Catalog *catalog, Layout *layout)
{
    if (layout->places.count > 1)
        qsort_r(layout->places.items, layout->places.count, sizeof(uint32_t), compare_places,
                (void *)catalog);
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

static int compare_series(const void *left, const void *right)
{
    const TallyKey *a = &((const Row *)left)->tally->key;
    const TallyKey *b = &((const Row *)right)->tally->key;
    return COMPARE(a->event, b->event) ?: COMPARE(a->cpu, b->cpu);
}

static int make_rows(const Profile *profile, Layout *layout)
{
    TRY(VEC_RESERVE(&layout->rows, profile->tallies.count));
    VEC_FOREACH (tally, &profile->tallies)
        if (tally->count.samples > 0)
            layout->rows.items[layout->rows.count++] = row_of(profile, layout, tally);
    /* Most profiles have one series, and then there is nothing to sort. */
    bool in_order = true;
    for (size_t i = 1; i < layout->rows.count && in_order; i++)
        in_order = compare_series(&layout->rows.items[i - 1], &layout->rows.items[i]) <= 0;
    if (!in_order)
        VEC_SORT(&layout->rows, compare_series);
    VEC_FOREACH (row, &layout->rows) {
        layout->series_count += row == layout->rows.items || compare_series(row - 1, row) != 0;
        row->field[ROW_SERIES] = (uint32_t)layout->series_count - 1;
    }
    return 0;
}

static int compare_moments(const void *left, const void *right)
{
    const Moment *a = left;
    const Moment *b = right;
    return COMPARE(a->tally, b->tally) ?: COMPARE(a->second, b->second);
}

static int order_moments(const Profile *profile, Layout *layout)
{
    TRY(VEC_APPEND(&layout->moments, profile->moments.items, profile->moments.count));
    TRY(VEC_EXTEND(&layout->first_moments, profile->tallies.count + 1));
    VEC_SORT(&layout->moments, compare_moments);

    Moment *kept = layout->moments.items;
    uint32_t *first = layout->first_moments.items;
    size_t count = 0;
    VEC_FOREACH (moment, &layout->moments) {
        if (count > 0 && compare_moments(&kept[count - 1], moment) == 0) {
            kept[count - 1].samples += moment->samples;
        } else if (moment->samples > 0) {
            first[moment->tally + 1]++;
            kept[count++] = *moment;
        }
    }
    layout->moments.count = count;
    for (size_t i = 0; i < profile->tallies.count; i++)
        first[i + 1] += first[i];
    return 0;
}

int layout_build(const Profile *profile, Layout *layout)
{
    TRY(find_used_places(profile, layout));
    TRY(assign_ids(&profile->catalog, layout));
    TRY(make_rows(profile, layout));
    return order_moments(profile, layout);
}
