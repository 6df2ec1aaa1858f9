/*
 * A stack must count once for each row of a ranking, so functions are told apart as a ranking does
 * it: by module and name and, as two static functions may share those, by the name of their file. A
 * function may have several totals, as an inlined copy and one without a file each have their own.
 * The ranking adds those up, so only the best known of them counts in a stack.
 */
#include "history/steps/cumulative.h"

#include <assert.h>
#include <string.h>

#include "common/base/sort.h"
#include "common/profile/frames.h"

/* The better known, the greater. */
typedef enum CodeKind { CODE_MODULE, CODE_INLINED, CODE_SYMBOL } CodeKind;

typedef struct CodeName {
    CodeKind kind;
    StringId module; /* its build ID, or else its path */
    StringId name, file_name;
} CodeName;

/* A function or a module. Entries are numbered from 1. */
typedef struct Code {
    CodeName name;
    uint32_t location;      /* for its Cumulative */
    uint32_t next_namesake; /* in a ring, which may be of itself alone */
    uint32_t held_entry;    /* the last whose stack held it */
    uint32_t counted_entry; /* the last that was added to it */
    Count count;            /* in the current group: the entries of one thread, event and cgroup */
} Code;

typedef struct Counter {
    Profile *profile;
    VEC(Code) codes;
    Index index;      /* by module and name */
    U32Vec expanded;  /* for each location that was met, the codes of its frames and its module */
    U32Vec locations; /* where those start, plus one */
    U32Vec symbols, modules; /* their codes, plus one */
    U32Vec of_group;         /* the codes that have a count */
    U32Vec held;             /* the codes of one stack */
} Counter;

static void counter_deinit(Counter *counter)
{
    VEC_DEINIT(&counter->codes);
    index_deinit(&counter->index);
    VEC_DEINIT(&counter->expanded);
    VEC_DEINIT(&counter->locations);
    VEC_DEINIT(&counter->symbols);
    VEC_DEINIT(&counter->modules);
    VEC_DEINIT(&counter->of_group);
    VEC_DEINIT(&counter->held);
}

/* What has no symbol of its own is put in `[unknown]`, to be the same in every profile. */
static int add_location(Catalog *catalog, const Frame *frame, CodeKind kind)
{
    if (kind == CODE_SYMBOL && catalog->locations.items[frame->location].inlined_count == 0)
        return (int)frame->location;
    if (kind == CODE_SYMBOL)
        return catalog_add_location(catalog, &(Location){.symbol = frame->symbol}, NULL);
    int unknown = TRY(catalog_add_unknown_location(catalog, frame->module, 0));
    if (kind == CODE_MODULE)
        return unknown;
    Location location = {.symbol = catalog->locations.items[unknown].symbol, .inlined_count = 1};
    return catalog_add_location(catalog, &location, &(Inlined){frame->name, frame->file, 0});
}

static int intern_code(Counter *counter, const Frame *frame, CodeName name)
{
    Catalog *catalog = &counter->profile->catalog;
    const Module *module = &catalog->modules.items[frame->module];
    name.module = module->build_id ?: module->name;
    uint32_t position = (uint32_t)counter->codes.count;
    uint32_t namesake = position;
    uint64_t hash = hash_pair(name.module, name.name);
    INDEX_FOREACH (i, &counter->index, hash) {
        const Code *known = &counter->codes.items[i];
        if (memcmp(&known->name, &name, sizeof(name)) == 0)
            return (int)i;
        if (known->name.module == name.module && known->name.name == name.name &&
            (known->name.kind == CODE_MODULE) == (name.kind == CODE_MODULE))
            namesake = i;
    }
    Code code = {name, TRY(add_location(catalog, frame, name.kind)), .next_namesake = position};
    TRY(INDEX_PUSH(&counter->index, hash, &counter->codes, code));
    Code *codes = counter->codes.items;
    codes[position].next_namesake = codes[namesake].next_namesake;
    codes[namesake].next_namesake = position;
    return (int)position;
}

static int intern_function(Counter *counter, const Frame *frame)
{
    Profile *profile = counter->profile;
    StringId file =
        frame->inlined ? frame->file : profile->catalog.symbols.items[frame->symbol].file;
    CodeName name = {.kind = frame->inlined ? CODE_INLINED : CODE_SYMBOL, .name = frame->name};
    name.file_name = TRY(profile_add_text(profile, basename(profile_text(profile, file))));
    return intern_code(counter, frame, name);
}

static int expand_location(Counter *counter, uint32_t location, uint32_t frames)
{
    const Catalog *catalog = &counter->profile->catalog;
    counter->locations.items[location] = (uint32_t)counter->expanded.count + 1;
    for (uint32_t level = 0; level < frames - 1; level++) {
        Frame frame = location_frame(catalog, location, level);
        uint32_t function = TRY(intern_function(counter, &frame));
        TRY(VEC_PUSH(&counter->expanded, function));
    }
    Frame frame = location_frame(catalog, location, frames - 1);
    uint32_t *symbol = &counter->symbols.items[frame.symbol];
    uint32_t *module = &counter->modules.items[frame.module];
    if (*symbol == 0)
        *symbol = (uint32_t)TRY(intern_function(counter, &frame)) + 1;
    if (*module == 0)
        *module = (uint32_t)TRY(intern_code(counter, &frame, (CodeName){.kind = CODE_MODULE})) + 1;
    TRY(VEC_PUSH(&counter->expanded, *symbol - 1));
    return VEC_PUSH(&counter->expanded, *module - 1);
}

static int expand_stack(Counter *counter, const Stack *stack)
{
    const Profile *profile = counter->profile;
    counter->held.count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t location = profile_frames(profile, stack)[i];
        uint32_t frames = location_frame_count(&profile->catalog.locations.items[location]);
        if (counter->locations.items[location] == 0)
            TRY(expand_location(counter, location, frames));
        const uint32_t *codes = &counter->expanded.items[counter->locations.items[location] - 1];
        for (uint32_t j = 0; j <= frames; j++)
            TRY(VEC_PUSH(&counter->held, codes[j]));
    }
    return 0;
}

/* Whether they may be one function, of which `a` is the better known copy. */
static bool stands_for(const CodeName *a, const CodeName *b)
{
    if (a->file_name && b->file_name && a->file_name != b->file_name)
        return false;
    return a->kind != b->kind ? a->kind > b->kind : a->file_name != 0;
}

static bool holds_better_copy(const Code *codes, uint32_t code, uint32_t entry)
{
    for (uint32_t i = codes[code].next_namesake; i != code; i = codes[i].next_namesake)
        if (codes[i].held_entry == entry && stands_for(&codes[i].name, &codes[code].name))
            return true;
    return false;
}

static int count_entry(Counter *counter, const ProfileEntry *entry, uint32_t number)
{
    TRY(expand_stack(counter, &counter->profile->stacks.items[entry->key.stack]));
    Code *codes = counter->codes.items;
    VEC_FOREACH (held, &counter->held)
        codes[*held].held_entry = number;
    VEC_FOREACH (held, &counter->held) {
        Code *code = &codes[*held];
        if (code->counted_entry == number || holds_better_copy(codes, *held, number))
            continue;
        code->counted_entry = number;
        if (code->count.samples == 0)
            TRY(VEC_PUSH(&counter->of_group, *held));
        count_add(&code->count, entry->count);
    }
    return 0;
}

static int end_group(Counter *counter, const EntryKey *key)
{
    VEC_FOREACH (position, &counter->of_group) {
        Code *code = &counter->codes.items[*position];
        Cumulative cumulative = {key->thread,
                                 key->event,
                                 key->cgroup,
                                 code->location,
                                 code->name.kind == CODE_MODULE,
                                 TAKE(code->count)};
        TRY(VEC_PUSH(&counter->profile->cumulative, cumulative));
    }
    counter->of_group.count = 0;
    return 0;
}

/* Lists the entries so that those of a group follow each other, with the rarest of exceptions. */
static int sort_entries(const Profile *profile, const uint32_t *threads, KeyedList *order)
{
    for (size_t i = 0; i < profile->entries.count; i++) {
        const EntryKey *key = &profile->entries.items[i].key;
        TRY(VEC_PUSH(order,
                     (Keyed){((uint64_t)threads[i] << 32 | key->cgroup) << 8 ^ key->event, i}));
    }
    return sort_keyed_alone(order->items, order->count);
}

int cumulative_count(Profile *profile, const uint32_t *threads)
{
    CLEANUP(counter_deinit) Counter counter = {.profile = profile};
    TRY(VEC_EXTEND(&counter.locations, profile->catalog.locations.count));
    TRY(VEC_EXTEND(&counter.symbols, profile->catalog.symbols.count));
    TRY(VEC_EXTEND(&counter.modules, profile->catalog.modules.count));
    AUTO_VEC KeyedList order = {0};
    TRY(sort_entries(profile, threads, &order));

    EntryKey group = {0};
    for (uint32_t i = 0; i < order.count; i++) {
        assert(counter.locations.items && counter.symbols.items && counter.modules.items);
        const ProfileEntry *entry = &profile->entries.items[order.items[i].value];
        EntryKey key = entry->key;
        key.thread = threads[order.items[i].value];
        if (key.thread != group.thread || key.event != group.event || key.cgroup != group.cgroup)
            TRY(end_group(&counter, &group));
        group = key;
        TRY(count_entry(&counter, entry, i + 1));
    }
    return end_group(&counter, &group);
}
