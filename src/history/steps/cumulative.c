/*
 * A stack must count once for each row of a ranking, so functions are told apart as a ranking does
 * it: by module and name and, as two static functions may share those, by the name of their file. A
 * copy that was inlined, or has no file, may be any of its namesakes. It has a total of its own,
 * which the ranking adds to one of theirs, and counts only in stacks that hold none that is better
 * known.
 */
#include "history/steps/cumulative.h"

#include <assert.h>
#include <string.h>

#include "common/profile/frames.h"

/* The better known, the greater. */
typedef enum CodeKind { CODE_MODULE, CODE_INLINED, CODE_WITHOUT_FILE, CODE_WITH_FILE } CodeKind;

typedef struct CodeName {
    CodeKind kind;
    StringId module; /* its build ID, or else its path */
    StringId name, file_name;
} CodeName;

/* A function or a module. Entries are numbered from 1. */
typedef struct Code {
    CodeName name;
    uint32_t location;       /* for its Cumulative */
    uint32_t first_namesake; /* which may be itself */
    uint32_t counted_entry;  /* the last that was added to it */
    uint32_t best_entry;     /* in a first namesake: the last entry that held any of them, */
    CodeKind best_kind;      /* and the best that it held */
} Code;

typedef struct Counter {
    Profile *profile;
    VEC(Code) codes;
    Index index;      /* by module and name */
    U32Vec expanded;  /* for each location that was met, the codes of its frames and its module */
    U32Vec locations; /* where those start, plus one */
    U32Vec held;      /* the codes of one stack */
} Counter;

static void counter_deinit(Counter *counter)
{
    VEC_DEINIT(&counter->codes);
    index_deinit(&counter->index);
    VEC_DEINIT(&counter->expanded);
    VEC_DEINIT(&counter->locations);
    VEC_DEINIT(&counter->held);
}

/* What has no symbol of its own is put in `[unknown]`, to be the same in every profile. */
static int add_location(Catalog *catalog, const Frame *frame, CodeKind kind)
{
    if (kind > CODE_INLINED)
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
    Code code = {.name = name, .first_namesake = (uint32_t)counter->codes.count};
    uint64_t hash = hash_pair(name.module, name.name);
    INDEX_FOREACH (i, &counter->index, hash) {
        const Code *known = &counter->codes.items[i];
        if (memcmp(&known->name, &name, sizeof(name)) == 0)
            return (int)i;
        if (known->name.module == name.module && known->name.name == name.name &&
            (known->name.kind == CODE_MODULE) == (name.kind == CODE_MODULE))
            code.first_namesake = known->first_namesake;
    }
    code.location = TRY(add_location(catalog, frame, name.kind));
    return INDEX_PUSH(&counter->index, hash, &counter->codes, code);
}

static int intern_function(Counter *counter, const Frame *frame)
{
    Profile *profile = counter->profile;
    StringId file = profile->catalog.symbols.items[frame->symbol].file;
    CodeName name = {.kind = frame->inlined ? CODE_INLINED : CODE_WITHOUT_FILE,
                     .name = frame->name};
    if (!frame->inlined && file) {
        name.kind = CODE_WITH_FILE;
        name.file_name = TRY(profile_add_text(profile, basename(profile_text(profile, file))));
    }
    return intern_code(counter, frame, name);
}

static int expand_location(Counter *counter, uint32_t location, uint32_t frames)
{
    counter->locations.items[location] = (uint32_t)counter->expanded.count + 1;
    Frame frame = {0};
    for (uint32_t level = 0; level < frames; level++) {
        frame = location_frame(&counter->profile->catalog, location, level);
        uint32_t function = TRY(intern_function(counter, &frame));
        TRY(VEC_PUSH(&counter->expanded, function));
    }
    uint32_t module = TRY(intern_code(counter, &frame, (CodeName){.kind = CODE_MODULE}));
    return VEC_PUSH(&counter->expanded, module);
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
        TRY(VEC_APPEND(&counter->held, codes, frames + 1));
    }
    return 0;
}

static int count_entry(Counter *counter, const ProfileEntry *entry, uint32_t number)
{
    TRY(expand_stack(counter, &counter->profile->stacks.items[entry->key.stack]));
    Code *codes = counter->codes.items;
    VEC_FOREACH (held, &counter->held) {
        Code *first = &codes[codes[*held].first_namesake];
        if (first->best_entry != number || first->best_kind < codes[*held].name.kind)
            first->best_kind = codes[*held].name.kind;
        first->best_entry = number;
    }
    VEC_FOREACH (held, &counter->held) {
        Code *code = &codes[*held];
        if (code->counted_entry == number ||
            code->name.kind < codes[code->first_namesake].best_kind)
            continue;
        code->counted_entry = number;
        Cumulative cumulative = {.thread = entry->key.thread,
                                 .event = entry->key.event,
                                 .cgroup = entry->key.cgroup,
                                 .location = code->location,
                                 .of_module = code->name.kind == CODE_MODULE,
                                 .count = entry->count};
        TRY(profile_add_cumulative(counter->profile, &cumulative));
    }
    return 0;
}

int cumulative_count(Profile *profile)
{
    CLEANUP(counter_deinit) Counter counter = {.profile = profile};
    TRY(VEC_EXTEND(&counter.locations, profile->catalog.locations.count));
    for (uint32_t i = 0; i < profile->entries.count; i++) {
        assert(counter.locations.items);
        TRY(count_entry(&counter, &profile->entries.items[i], i + 1));
    }
    return 0;
}
