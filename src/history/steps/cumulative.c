/*
 * A stack must count once for each row of a ranking, so functions are told apart as a ranking does
 * it: by module and name and, as two static functions may share those, by the name of their file. A
 * function may have several totals, as an inlined copy and one without a file each have their own.
 * The ranking adds those up, so only the best known of them counts in a stack. A script's
 * function is known by its name and its whole file.
 */
#include "history/steps/cumulative.h"

#include <assert.h>
#include <string.h>

#include "common/base/sort.h"
#include "common/profile/scripts.h"

/* The better known, the greater. */
typedef enum RowKind { ROW_MODULE, ROW_INLINED, ROW_SYMBOL } RowKind;

typedef struct RowName {
    RowKind kind;
    StringId module; /* its build ID, or else its path; for a script's function, its file */
    StringId name, file_name;
} RowName;

/* The total of a function or a module. Entries are numbered from 1. */
typedef struct Row {
    RowName name;
    uint32_t location;      /* for its Cumulative */
    uint32_t next_namesake; /* in a ring, which may be of itself alone */
    uint32_t held_entry;    /* the last whose stack held it */
    uint32_t counted_entry; /* the last that was added to it */
    bool of_runtime;
    Count
        counts[2]; /* by `serves_script`, among the entries of one thread, event, cgroup and wait */
} Row;

typedef struct Totals {
    Profile *profile;
    VEC(Row) rows;
    Index index;      /* by module and name */
    U32Vec expanded;  /* for each location that was met, the rows of its frames and its module */
    U32Vec locations; /* where those start, plus one */
    U32Vec symbols, modules; /* their rows, plus one */
    U32Vec of_group;         /* the rows that have a count */
    U32Vec held;             /* the rows of one stack */
} Totals;

static void totals_deinit(Totals *totals)
{
    VEC_DEINIT(&totals->rows);
    index_deinit(&totals->index);
    VEC_DEINIT(&totals->expanded);
    VEC_DEINIT(&totals->locations);
    VEC_DEINIT(&totals->symbols);
    VEC_DEINIT(&totals->modules);
    VEC_DEINIT(&totals->of_group);
    VEC_DEINIT(&totals->held);
}

/* What has no symbol of its own is put in `[unknown]`, to be the same in every profile. */
static int add_location(Catalog *catalog, const Frame *frame, RowKind kind)
{
    if (kind == ROW_SYMBOL && catalog->locations.items[frame->location].inlined_count == 0)
        return (int)frame->location;
    if (kind == ROW_SYMBOL)
        return catalog_add_location(catalog, &(Location){.symbol = frame->symbol}, NULL);
    int unknown = TRY(catalog_add_unknown_location(catalog, frame->module, 0));
    if (kind == ROW_MODULE)
        return unknown;
    Location location = {.symbol = catalog->locations.items[unknown].symbol, .inlined_count = 1};
    return catalog_add_location(catalog, &location, &(Inlined){frame->name, frame->file, 0});
}

static int intern_row(Totals *totals, const Frame *frame, RowName name)
{
    Catalog *catalog = &totals->profile->catalog;
    const Module *module = &catalog->modules.items[frame->module];
    name.module = module->build_id ?: module->name;
    if (module->language != LANGUAGE_NONE && name.file_name)
        name.module = TAKE(name.file_name);
    uint32_t position = (uint32_t)totals->rows.count;
    uint32_t namesake = position;
    uint64_t hash = hash_pair(name.module, name.name);
    INDEX_FOREACH (i, &totals->index, hash) {
        const Row *known = &totals->rows.items[i];
        if (memcmp(&known->name, &name, sizeof(name)) == 0)
            return (int)i;
        if (known->name.module == name.module && known->name.name == name.name &&
            (known->name.kind == ROW_MODULE) == (name.kind == ROW_MODULE))
            namesake = i;
    }
    Row row = {name, TRY(add_location(catalog, frame, name.kind)), .next_namesake = position,
               .of_runtime = module->runtime != LANGUAGE_NONE};
    TRY(INDEX_PUSH(&totals->index, hash, &totals->rows, row));
    Row *rows = totals->rows.items;
    rows[position].next_namesake = rows[namesake].next_namesake;
    rows[namesake].next_namesake = position;
    return (int)position;
}

static int intern_function(Totals *totals, const Frame *frame)
{
    Profile *profile = totals->profile;
    StringId file =
        frame->inlined ? frame->file : profile->catalog.symbols.items[frame->symbol].file;
    RowName name = {.kind = frame->inlined ? ROW_INLINED : ROW_SYMBOL, .name = frame->name};
    name.file_name =
        location_is_of_script(&profile->catalog, frame->location)
            ? file
            : (StringId)TRY(profile_add_text(profile, basename(profile_text(profile, file))));
    return intern_row(totals, frame, name);
}

static int expand_location(Totals *totals, uint32_t location, uint32_t frames)
{
    const Catalog *catalog = &totals->profile->catalog;
    totals->locations.items[location] = (uint32_t)totals->expanded.count + 1;
    for (uint32_t level = 0; level < frames - 1; level++) {
        Frame frame = location_frame(catalog, location, level);
        uint32_t function = TRY(intern_function(totals, &frame));
        TRY(VEC_PUSH(&totals->expanded, function));
    }
    Frame frame = location_frame(catalog, location, frames - 1);
    uint32_t *symbol = &totals->symbols.items[frame.symbol];
    uint32_t *module = &totals->modules.items[frame.module];
    if (*symbol == 0)
        *symbol = (uint32_t)TRY(intern_function(totals, &frame)) + 1;
    if (*module == 0)
        *module = (uint32_t)TRY(intern_row(totals, &frame, (RowName){.kind = ROW_MODULE})) + 1;
    TRY(VEC_PUSH(&totals->expanded, *symbol - 1));
    return VEC_PUSH(&totals->expanded, *module - 1);
}

static int expand_stack(Totals *totals, const Stack *stack)
{
    const Profile *profile = totals->profile;
    totals->held.count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t location = profile_frames(profile, stack)[i];
        uint32_t frames = location_frame_count(&profile->catalog.locations.items[location]);
        if (totals->locations.items[location] == 0)
            TRY(expand_location(totals, location, frames));
        const uint32_t *rows = &totals->expanded.items[totals->locations.items[location] - 1];
        for (uint32_t j = 0; j <= frames; j++)
            TRY(VEC_PUSH(&totals->held, rows[j]));
    }
    return 0;
}

/* Whether they may be one function, of which `a` is the better known copy. */
static bool stands_for(const RowName *a, const RowName *b)
{
    if (a->file_name && b->file_name && a->file_name != b->file_name)
        return false;
    return a->kind != b->kind ? a->kind > b->kind : a->file_name != 0;
}

static bool holds_better_copy(const Row *rows, uint32_t row, uint32_t entry)
{
    for (uint32_t i = rows[row].next_namesake; i != row; i = rows[i].next_namesake)
        if (rows[i].held_entry == entry && stands_for(&rows[i].name, &rows[row].name))
            return true;
    return false;
}

static int count_entry(Totals *totals, const ProfileEntry *entry, uint32_t number)
{
    const Stack *stack = &totals->profile->stacks.items[entry->key.stack];
    TRY(expand_stack(totals, stack));
    bool has_script = stack_has_script(totals->profile, stack);
    Row *rows = totals->rows.items;
    VEC_FOREACH (held, &totals->held)
        rows[*held].held_entry = number;
    VEC_FOREACH (held, &totals->held) {
        Row *row = &rows[*held];
        if (row->counted_entry == number || holds_better_copy(rows, *held, number))
            continue;
        row->counted_entry = number;
        if (row->counts[false].samples + row->counts[true].samples == 0)
            TRY(VEC_PUSH(&totals->of_group, *held));
        count_add(&row->counts[has_script && row->of_runtime], entry->count);
    }
    return 0;
}

static int end_group(Totals *totals, const EntryKey *key)
{
    VEC_FOREACH (position, &totals->of_group) {
        Row *row = &totals->rows.items[*position];
        Cumulative total = {
            key->thread,      key->event, key->cgroup, row->location, row->name.kind == ROW_MODULE,
            .wait = key->wait};
        for (size_t serves = 0; serves < ARRAY_LEN(row->counts); serves++) {
            total.count = TAKE(row->counts[serves]);
            total.serves_script = serves;
            if (total.count.samples > 0)
                TRY(VEC_PUSH(&totals->profile->cumulative, total));
        }
    }
    totals->of_group.count = 0;
    return 0;
}

/*
 * Lists the entries so that those of a group follow each other. The keys of two groups collide only
 * beyond 256 events or 2^20 threads. A group then gets several totals, which the merge adds up.
 */
static int sort_entries(const Profile *profile, const uint32_t *threads, KeyedList *order)
{
    for (size_t i = 0; i < profile->entries.count; i++) {
        const EntryKey *key = &profile->entries.items[i].key;
        uint64_t group = ((uint64_t)threads[i] << 32 | key->cgroup) << 8 ^ key->event;
        TRY(VEC_PUSH(order, (Keyed){group << 4 ^ key->wait, i}));
    }
    return sort_keyed_alone(order->items, order->count);
}

int cumulative_count(Profile *profile, const uint32_t *threads)
{
    CLEANUP(totals_deinit) Totals totals = {.profile = profile};
    TRY(VEC_EXTEND(&totals.locations, profile->catalog.locations.count));
    TRY(VEC_EXTEND(&totals.symbols, profile->catalog.symbols.count));
    TRY(VEC_EXTEND(&totals.modules, profile->catalog.modules.count));
    AUTO_VEC KeyedList order = {0};
    TRY(sort_entries(profile, threads, &order));

    EntryKey group = {0};
    for (uint32_t i = 0; i < order.count; i++) {
        assert(totals.locations.items && totals.symbols.items && totals.modules.items);
        const ProfileEntry *entry = &profile->entries.items[order.items[i].value];
        EntryKey key = entry->key;
        key.thread = threads[order.items[i].value];
        if (key.thread != group.thread || key.event != group.event || key.cgroup != group.cgroup ||
            key.wait != group.wait)
            TRY(end_group(&totals, &group));
        group = key;
        TRY(count_entry(&totals, entry, i + 1));
    }
    return end_group(&totals, &group);
}
