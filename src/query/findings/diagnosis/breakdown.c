#include "query/findings/diagnosis/breakdown.h"

#include <string.h>

#include "common/profile/function-name.h"
#include "common/profile/scripts.h"
#include "export/formats/display-name.h"
#include "query/findings/series/sample-series.h"

#define NO_ITEM UINT32_MAX

/* One entry on its way into the breakdown. */
typedef struct Addition {
    Breakdown *breakdown;
    const Profile *profile;
    Phase phase;
    double seconds;
    uint64_t samples;
    uint32_t program;
    U32Vec uncalled; /* the functions so far whose caller has not come yet */
} Addition;

static void addition_deinit(Addition *addition)
{
    VEC_DEINIT(&addition->uncalled);
}

void breakdown_deinit(Breakdown *breakdown)
{
    VEC_DEINIT(&breakdown->items);
    index_deinit(&breakdown->index);
}

static int find_item(Breakdown *breakdown, ItemKey key)
{
    uint64_t hash = hash_bytes(&key, sizeof(key));
    INDEX_FOREACH (i, &breakdown->index, hash)
        if (memcmp(&breakdown->items.items[i].key, &key, sizeof(key)) == 0)
            return (int)i;
    return INDEX_PUSH(&breakdown->index, hash, &breakdown->items, (Item){.key = key});
}

/* Returns its position. An entry counts once in each item. */
static int count_in(Addition *addition, ItemKey key)
{
    Breakdown *breakdown = addition->breakdown;
    int position = TRY(find_item(breakdown, key));
    Item *item = &breakdown->items.items[position];
    if (item->last_entry != breakdown->entries) {
        item->last_entry = breakdown->entries;
        item->seconds[addition->phase] += addition->seconds;
        item->samples += addition->phase == PHASE_HIGH ? addition->samples : 0;
    }
    return position;
}

static int import(const Addition *addition, StringId id)
{
    return strings_add(addition->breakdown->strings, profile_text(addition->profile, id));
}

static int count_as_caller(Addition *addition, StringId name, Ownership ownership)
{
    size_t kept = 0;
    VEC_FOREACH (callee, &addition->uncalled) {
        if (addition->breakdown->items.items[*callee].ownership > ownership)
            addition->uncalled.items[kept++] = *callee;
        else
            TRY(count_in(addition, (ItemKey){.kind = ITEM_CALLER, .of = *callee, .name = name}));
    }
    addition->uncalled.count = kept;
    return 0;
}

/* A module without a build ID, as Go's before 1.24, is told by where its functions are. */
static int add_address(Addition *addition, const Frame *frame, uint32_t function)
{
    const Catalog *catalog = &addition->profile->catalog;
    const Module *module = &catalog->modules.items[frame->module];
    if (module->build_id || frame->kind != FRAME_NATIVE || frame->inlined ||
        module->language != LANGUAGE_NONE)
        return 0;
    const char *name = basename(catalog_text(catalog, module->name));
    ItemKey key = {ITEM_ADDRESS, function, TRY(strings_add(addition->breakdown->strings, name)),
                   (uint32_t)catalog->symbols.items[frame->symbol].address};
    return count_in(addition, key);
}

static int add_frame(Addition *addition, const Frame *frame, Ownership ownership, uint32_t height)
{
    Breakdown *breakdown = addition->breakdown;
    const char *name = profile_text(addition->profile, frame->name);
    StringId file = TRY(import(addition, frame->file));
    ItemKey key = {ITEM_FUNCTION, addition->program,
                   TRY(strings_add_sized(breakdown->strings, name, function_stem_length(name))),
                   frame->kind == FRAME_LANGUAGE ? file : 0};
    uint32_t position = TRY(find_item(breakdown, key));
    if (breakdown->items.items[position].last_entry == breakdown->entries)
        return 0;
    TRY(count_in(addition, key));
    Item *function = &breakdown->items.items[position];
    function->ownership = ownership;
    function->height += addition->phase == PHASE_HIGH ? height * addition->seconds : 0;
    uint32_t line = breakdown->budget_level < BUDGET_NO_LINES ? frame->line : 0;
    TRY(count_in(addition, (ItemKey){ITEM_LINE, position, file, line}));
    TRY(count_as_caller(addition, key.name, ownership));
    TRY(add_address(addition, frame, position));
    return VEC_PUSH(&addition->uncalled, position);
}

static int add_build(Addition *addition, const Module *module)
{
    if (!module->build_id || module->kind != FRAME_NATIVE)
        return 0;
    const char *name = basename(profile_text(addition->profile, module->name));
    ItemKey key = {ITEM_BUILD, addition->program,
                   TRY(strings_add(addition->breakdown->strings, name)),
                   TRY(import(addition, module->build_id))};
    return count_in(addition, key);
}

static int add_stack(Addition *addition, const Stack *stack)
{
    const Catalog *catalog = &addition->profile->catalog;
    bool has_script = stack_has_script(addition->profile, stack);
    const Module *last_module = NULL;
    for (uint32_t i = 0, height = 0; i < stack->depth; i++) {
        uint32_t location = profile_frames(addition->profile, stack)[i];
        if (i == 0 || location_module(catalog, location) != last_module) {
            last_module = location_module(catalog, location);
            TRY(add_build(addition, last_module));
        }
        /* What follows a gap in the stack did not call what came before it. */
        if (location_is_thinned(catalog, location))
            addition->uncalled.count = 0;
        for (uint32_t level = 0; level < location_frame_count(&catalog->locations.items[location]);
             level++) {
            Frame frame = location_frame(catalog, location, level);
            if (frame.kind == FRAME_KERNEL ||
                (frame.inlined && addition->breakdown->budget_level >= BUDGET_NO_LINES))
                continue;
            Ownership ownership = frame_ownership(catalog, &frame, has_script);
            if (ownership != OWNED_BY_NOBODY)
                TRY(add_frame(addition, &frame, ownership, height++));
        }
    }
    return 0;
}

/*
 * A wait's first frame says nothing. And without script frames, a script's time goes to its
 * runtime's functions.
 */
static bool first_frame_is_comparable(const Profile *profile, const ProfileEntry *entry)
{
    uint32_t leaf = profile_leaf(profile, entry);
    return entry->key.wait == WAIT_NONE && !location_is_of_script(&profile->catalog, leaf) &&
           !location_is_of_runtime(&profile->catalog, leaf);
}

int breakdown_add(Breakdown *breakdown, Phase phase, const Profile *profile,
                  const ProfileEntry *entry)
{
    CLEANUP(addition_deinit)
    Addition addition = {breakdown, profile, phase,
                         count_seconds(profile, entry->key.event, entry->count),
                         .samples = entry->count.samples};
    const Process *process = profile_process_of(profile, entry);
    breakdown->entries++;
    ItemKey key = {ITEM_PROGRAM, NO_ITEM,
                   TRY(strings_add(breakdown->strings, program_name(profile, process))),
                   TRY(import(&addition, entry->key.cgroup))};
    addition.program = TRY(count_in(&addition, key));
    TRY(count_in(&addition, (ItemKey){ITEM_PROCESS, addition.program, 0, process->pid}));
    if (entry->key.on) {
        StringId on = TRY(import(&addition, entry->key.on));
        TRY(count_in(&addition,
                     (ItemKey){.kind = ITEM_TARGET, .of = addition.program, .name = on}));
    }
    Stack stack = profile->stacks.items[entry->key.stack];
    if (breakdown->budget_level >= BUDGET_NO_CALLERS)
        stack.depth = first_frame_is_comparable(profile, entry) ? 1 : 0;
    return add_stack(&addition, &stack);
}
