#include "history/steps/abridge.h"

#include <assert.h>

#include "common/base/map.h"

/* All the copies of a name in a module, which are kept or left out together. */
typedef struct Function {
    uint32_t module;
    StringId name;
    uint32_t location; /* any of them */
    bool is_kept;
} Function;

struct Abridger {
    Profile *sums;
    Profile whole; /* what was taken out of them; the strings, modules and threads were not */
    VEC(Function) functions;
    Index index;
    U32Vec function_of; /* by location in `whole` */
    U32Vec stand_ins;   /* by symbol in `whole`: their locations in the sums */
    U32Vec copies;      /* by location in `whole`: the kept ones' in the sums, plus one */
    U32Vec threads;     /* by thread: the one that gets its counts */
};

void abridger_free(Abridger *abridger)
{
    profile_deinit(&abridger->whole);
    VEC_DEINIT(&abridger->functions);
    index_deinit(&abridger->index);
    VEC_DEINIT(&abridger->function_of);
    VEC_DEINIT(&abridger->stand_ins);
    VEC_DEINIT(&abridger->copies);
    VEC_DEINIT(&abridger->threads);
    free(abridger);
}

static int intern_function(Abridger *abridger, uint32_t location)
{
    Frame frame = location_frame(&abridger->sums->catalog, location, 0);
    uint64_t hash = hash_pair(frame.module, frame.name);
    INDEX_FOREACH (i, &abridger->index, hash) {
        const Function *known = &abridger->functions.items[i];
        if (known->module == frame.module && known->name == frame.name)
            return (int)i;
    }
    return INDEX_PUSH(&abridger->index, hash, &abridger->functions,
                      (Function){frame.module, frame.name, location, false});
}

static void take_out_code(Profile *sums, Profile *out)
{
    out->catalog.symbols = TAKE(sums->catalog.symbols);
    out->catalog.locations = TAKE(sums->catalog.locations);
    out->catalog.inlined = TAKE(sums->catalog.inlined);
    out->stacks = TAKE(sums->stacks);
    out->frames = TAKE(sums->frames);
    out->entries = TAKE(sums->entries);
    out->cumulative = TAKE(sums->cumulative);
    index_deinit(&sums->catalog.symbol_index);
    index_deinit(&sums->catalog.location_index);
    index_deinit(&sums->stack_index);
    index_deinit(&sums->entry_index);
    index_deinit(&sums->cumulative_index);
}

int abridger_new(Profile *sums, Abridger **out)
{
    CLEANUP(abridger_freep) Abridger *abridger = TRY_ALLOC(calloc(1, sizeof(*abridger)));
    abridger->sums = sums;
    for (uint32_t i = 0; i < sums->catalog.locations.count; i++) {
        uint32_t function = TRY(intern_function(abridger, i));
        TRY(VEC_PUSH(&abridger->function_of, function));
    }
    take_out_code(sums, &abridger->whole);
    *out = TAKE(abridger);
    return 0;
}

/* Code without a name has a stand-in of its own, so that its samples can still be counted. */
static int add_stand_in(Catalog *catalog, const Symbol *symbol)
{
    Symbol stand_in = {symbol->module, .resolved = symbol->resolved, .size = STAND_IN_SIZE};
    if (!symbol->resolved && !catalog_lacks_name(catalog, symbol))
        stand_in.name = symbol->name;
    Location location = {.symbol = TRY(catalog_add_symbol(catalog, &stand_in))};
    return catalog_add_location(catalog, &location, NULL);
}

/* Leaves the sums with nothing but the stand-ins. */
static int start_form(Abridger *abridger)
{
    CLEANUP(profile_deinit) Profile last_form = {0};
    take_out_code(abridger->sums, &last_form);
    abridger->stand_ins.count = 0;
    VEC_FOREACH (symbol, &abridger->whole.catalog.symbols) {
        uint32_t location = TRY(add_stand_in(&abridger->sums->catalog, symbol));
        TRY(VEC_PUSH(&abridger->stand_ins, location));
    }
    abridger->copies.count = 0;
    return VEC_EXTEND(&abridger->copies, abridger->whole.catalog.locations.count);
}

static uint32_t stand_in_at(const Abridger *abridger, uint32_t location)
{
    assert(abridger->stand_ins.items);
    return abridger->stand_ins.items[abridger->whole.catalog.locations.items[location].symbol];
}

/* The own frame of an entry of `whole`, with or without its runtime's functions; see sums.h. */
static uint32_t own_at(const Abridger *abridger, const ProfileEntry *entry, bool without_runtime)
{
    const Stack *stack = &abridger->whole.stacks.items[entry->key.stack];
    return profile_frames(&abridger->whole, stack)[without_runtime ? stack->depth - 1 : 0];
}

static int add_entry(Abridger *abridger, ProfileEntry entry, uint32_t native, uint32_t shown)
{
    entry.key.stack = TRY(profile_add_stack(abridger->sums, (uint32_t[]){native, shown},
                                            native == shown ? 1 : 2, false));
    return profile_add_entry(abridger->sums, &entry.key, entry.count);
}

int abridger_drop_functions(Abridger *abridger)
{
    const Profile *whole = &abridger->whole;
    TRY(start_form(abridger));
    VEC_FOREACH (entry, &whole->entries)
        TRY(add_entry(abridger, *entry, stand_in_at(abridger, own_at(abridger, entry, false)),
                      stand_in_at(abridger, own_at(abridger, entry, true))));
    VEC_FOREACH (total, &whole->cumulative) {
        if (!total->of_module)
            continue;
        Cumulative copy = *total;
        copy.location = stand_in_at(abridger, total->location);
        TRY(profile_add_cumulative(abridger->sums, &copy));
    }
    return 0;
}

/* `weights` lies beside the functions, and is sorted. */
static int keep_heaviest(Abridger *abridger, Keyed *weights, size_t limit)
{
    size_t count = abridger->functions.count;
    for (size_t i = 0; i < count; i++)
        weights[i].value = i;
    TRY(sort_keyed_alone(weights, count));
    for (size_t i = count - MIN(count, limit); i < count; i++)
        abridger->functions.items[weights[i].value].is_kept |= weights[i].key > 0;
    return 0;
}

/* Idle waits would outweigh all others, and few questions ask for them. */
static int keep_commonest(Abridger *abridger, uint32_t event)
{
    const Profile *whole = &abridger->whole;
    const uint32_t *function_of = abridger->function_of.items;
    AUTO_FREE Keyed *own = TRY_ALLOC(calloc(abridger->functions.count + 1, sizeof(*own)));
    AUTO_FREE Keyed *cumulative = TRY_ALLOC(calloc(abridger->functions.count + 1, sizeof(*own)));
    VEC_FOREACH (entry, &whole->entries) {
        if (entry->key.event != event || entry->key.wait == WAIT_IDLE)
            continue;
        const Stack *stack = &whole->stacks.items[entry->key.stack];
        for (uint32_t i = 0; i < stack->depth; i++)
            own[function_of[profile_frames(whole, stack)[i]]].key += entry->count.weight;
    }
    VEC_FOREACH (total, &whole->cumulative)
        if (total->event == event && !total->of_module && total->wait != WAIT_IDLE)
            cumulative[function_of[total->location]].key += total->count.weight;
    TRY(keep_heaviest(abridger, own, ABRIDGED_OWN_FUNCTIONS));
    return keep_heaviest(abridger, cumulative, ABRIDGED_FUNCTIONS);
}

static int choose_functions(Abridger *abridger, const FunctionList *wanted)
{
    const Catalog *catalog = &abridger->sums->catalog;
    VEC_FOREACH (function, &abridger->functions)
        function->is_kept =
            wanted->count > 0 &&
            function_list_has(wanted, hash_function(hash_module_at(catalog, function->module),
                                                    catalog_text(catalog, function->name)));
    for (uint32_t event = 0; event < abridger->sums->events.count; event++)
        if (abridger->sums->events.items[event].kind == SAMPLE_ON_CPU)
            TRY(keep_commonest(abridger, event));
    return 0;
}

/* A source gets one thread for all its work. The idle loop keeps its own. */
static int join_threads(Abridger *abridger)
{
    Profile *sums = abridger->sums;
    abridger->threads.count = 0;
    for (uint32_t i = 0, count = (uint32_t)sums->threads.count; i < count; i++) {
        Thread thread = sums->threads.items[i];
        Process all = {.source = sums->processes.items[thread.process].source, .pid = PID_MERGED};
        if (thread.tid != TID_IDLE)
            thread = (Thread){.process = TRY(profile_add_process(sums, &all)), .tid = PID_MERGED};
        uint32_t position = TRY(profile_add_thread(sums, &thread));
        TRY(VEC_PUSH(&abridger->threads, position));
    }
    return 0;
}

static const Function *function_at(const Abridger *abridger, uint32_t location)
{
    assert(abridger->function_of.items && abridger->functions.items);
    return &abridger->functions.items[abridger->function_of.items[location]];
}

static int copy_if_kept(Abridger *abridger, uint32_t position)
{
    if (!function_at(abridger, position)->is_kept)
        return (int)stand_in_at(abridger, position);
    assert(abridger->copies.items);
    uint32_t *copy = &abridger->copies.items[position];
    if (*copy > 0)
        return (int)*copy - 1;
    const Catalog *from = &abridger->whole.catalog;
    Catalog *to = &abridger->sums->catalog;
    Location location = from->locations.items[position];
    location.symbol = TRY(catalog_add_symbol(to, &from->symbols.items[location.symbol]));
    *copy =
        (uint32_t)TRY(catalog_add_location(to, &location, catalog_inlined(from, &location))) + 1;
    return (int)*copy - 1;
}

/* The total of a function that is not kept goes to `rare`, as one with all copies of its name. */
static int add_total(Abridger *abridger, Cumulative total, Profile *rare)
{
    const Function *function = function_at(abridger, total.location);
    total.thread = abridger->threads.items[total.thread];
    total.cgroup = 0;
    if (!total.of_module && !function->is_kept) {
        total.location = function->location;
        return profile_add_cumulative(rare, &total);
    }
    total.location = total.of_module ? stand_in_at(abridger, total.location)
                                     : (uint32_t)TRY(copy_if_kept(abridger, total.location));
    return profile_add_cumulative(abridger->sums, &total);
}

static int raise_bound(Abridger *abridger, Cumulative rare)
{
    Count count = TAKE(rare.count);
    rare.location = stand_in_at(abridger, rare.location);
    int position = TRY(profile_add_cumulative(abridger->sums, &rare));
    Count *bound = &abridger->sums->cumulative.items[position].count;
    bound->samples = MAX(bound->samples, count.samples);
    bound->weight = MAX(bound->weight, count.weight);
    return 0;
}

int abridger_drop_programs(Abridger *abridger, const FunctionList *wanted)
{
    const Profile *whole = &abridger->whole;
    TRY(start_form(abridger));
    TRY(choose_functions(abridger, wanted));
    TRY(join_threads(abridger));
    VEC_FOREACH (entry, &whole->entries) {
        assert(abridger->threads.items);
        ProfileEntry copy = *entry;
        copy.key.thread = abridger->threads.items[entry->key.thread];
        copy.key.cgroup = 0;
        uint32_t native = TRY(copy_if_kept(abridger, own_at(abridger, entry, false)));
        uint32_t shown = TRY(copy_if_kept(abridger, own_at(abridger, entry, true)));
        TRY(add_entry(abridger, copy, native, shown));
    }
    CLEANUP(profile_deinit) Profile rare = {0}; /* only its totals */
    VEC_FOREACH (total, &whole->cumulative)
        TRY(add_total(abridger, *total, &rare));
    VEC_FOREACH (total, &rare.cumulative)
        TRY(raise_bound(abridger, *total));
    return 0;
}

int abridged_may_lack(const Profile *sums, const FunctionList *wanted)
{
    if (wanted->count == 0)
        return 0;
    const Catalog *catalog = &sums->catalog;
    CLEANUP(map_deinit) Map kept = {0}, cut_modules = {0};
    for (uint32_t i = 0; i < catalog->locations.count; i++)
        if (!location_is_stand_in(catalog, i))
            TRY(map_put(&kept, hash_function_at(catalog, i).function, &kept));
    VEC_FOREACH (total, &sums->cumulative)
        if (cumulative_is_bound(sums, total))
            TRY(map_put(&cut_modules, hash_function_at(catalog, total->location).module, &kept));
    VEC_FOREACH (hash, wanted)
        if (map_get(&cut_modules, hash->module) && !map_get(&kept, hash->function))
            return 1;
    return 0;
}
