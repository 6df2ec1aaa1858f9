/*
 * Stacks are placed in rounds, each of which keeps fewer outer frames than the last. A round cuts
 * all the stacks that are left, adds up those that have become the same, and keeps the commonest.
 */
#include "history/steps/thin.h"

#include <assert.h>

#include "common/base/sort.h"
#include "common/profile/idle.h"
#include "common/profile/own-frame.h"
#include "common/profile/scripts.h"

#define WHOLE UINT32_MAX

typedef struct Round {
    uint32_t outer_frames;
    uint32_t percent; /* of the stacks that may keep callers, with those of the earlier rounds */
} Round;

static const Round rounds[] = {{WHOLE, 70}, {12, 85}, {4, 100}};

/* Each has its own room, so that none crowds out another. A stack is of the highest that has it. */
typedef enum Priority {
    PRIORITY_UNUSED,
    PRIORITY_IDLE_WAIT,
    PRIORITY_WAIT,
    PRIORITY_ON_CPU
} Priority;

enum { ROOM_DIVISOR = 4 }; /* from one priority to the next that has any stack */

typedef struct OldStack {
    uint64_t samples;                             /* of its priority */
    uint32_t script_frame, idle_frame, own_frame; /* these stay, as frame 0 does */
    uint32_t shown_frame, shown_own_frame;        /* and so do these; see scripts.h */
    uint32_t cut;                                 /* its position among the round's stacks */
    uint32_t position;                            /* its new one, once it is placed */
    Priority priority;
    bool of_pid_0, of_wait, placed;
} OldStack;

typedef struct Thinning {
    Profile *profile;
    uint32_t placeholder;
    Priority priority; /* of the stacks that are being placed */
    VEC(OldStack) old;
    Profile kept; /* only its stacks and entries */
    U32Vec frames;
} Thinning;

static void thinning_deinit(Thinning *thinning)
{
    VEC_DEINIT(&thinning->old);
    profile_deinit(&thinning->kept);
    VEC_DEINIT(&thinning->frames);
}

static uint32_t find_script_frame(const Profile *profile, const Stack *stack)
{
    bool has_script = stack_has_script(profile, stack);
    for (uint32_t i = 0; i < stack->depth; i++) {
        const Module *module =
            location_module(&profile->catalog, profile_frames(profile, stack)[i]);
        if (has_script ? module->language != LANGUAGE_NONE : module->kind == FRAME_LANGUAGE)
            return i;
    }
    return 0;
}

static Priority priority_of(WaitKind wait)
{
    if (wait == WAIT_NONE)
        return PRIORITY_ON_CPU;
    return wait == WAIT_IDLE ? PRIORITY_IDLE_WAIT : PRIORITY_WAIT;
}

static int describe_stacks(Thinning *thinning)
{
    const Profile *profile = thinning->profile;
    TRY(VEC_EXTEND(&thinning->old, profile->stacks.count));
    assert(thinning->old.items);
    VEC_FOREACH (entry, &profile->entries) {
        OldStack *old = &thinning->old.items[entry->key.stack];
        Priority priority = priority_of(entry->key.wait);
        if (priority > old->priority) {
            old->priority = priority;
            old->samples = 0;
        }
        old->samples += priority == old->priority ? entry->count.samples : 0;
        old->of_wait |= entry->key.wait != WAIT_NONE;
        old->of_pid_0 |= profile_process_of(profile, entry)->pid == 0;
    }
    for (size_t i = 0; i < profile->stacks.count; i++) {
        OldStack *old = &thinning->old.items[i];
        const Stack *stack = &profile->stacks.items[i];
        old->script_frame = find_script_frame(profile, stack);
        old->idle_frame = old->of_pid_0 ? idle_deciding_frame(profile, stack) : 0;
        old->own_frame = old->of_wait ? own_frame_of_wait(profile, stack).position : 0;
        old->shown_frame = stack_first_shown(profile, stack);
        old->shown_own_frame = own_frame_shown(profile, stack, old->of_wait).position;
    }
    return 0;
}

/* Adds what is left of a stack to `to`, and returns its position there. */
static int add_cut(Thinning *thinning, const OldStack *old, uint32_t outer_frames, Profile *to)
{
    const Stack *stack = &thinning->profile->stacks.items[old - thinning->old.items];
    const uint32_t *frames = profile_frames(thinning->profile, stack);
    TRY(VEC_EXTEND(&thinning->frames, stack->depth));
    uint32_t *cut = thinning->frames.items;
    size_t depth = 0;
    cut[depth++] = frames[0];
    for (uint32_t i = 1; i < stack->depth; i++) {
        bool stays = stack->depth - i <= outer_frames || i == old->script_frame ||
                     i == old->idle_frame || i == old->own_frame || i == old->shown_frame ||
                     i == old->shown_own_frame;
        uint32_t frame = stays ? frames[i] : thinning->placeholder;
        if (frame != thinning->placeholder || cut[depth - 1] != frame)
            cut[depth++] = frame;
    }
    return profile_add_stack(to, cut, depth, stack->truncated);
}

static bool is_left(const Thinning *thinning, const OldStack *old)
{
    return old->priority == thinning->priority && !old->placed;
}

static int place(Thinning *thinning, OldStack *old, uint32_t outer_frames)
{
    old->position = TRY(add_cut(thinning, old, outer_frames, &thinning->kept));
    old->placed = true;
    return 0;
}

/* Cuts the stacks that are left, and lists the samples and position of each different result. */
static int try_cut(Thinning *thinning, uint32_t outer_frames, KeyedList *cuts)
{
    CLEANUP(profile_deinit) Profile tried = {0};
    VEC_FOREACH (old, &thinning->old) {
        if (!is_left(thinning, old))
            continue;
        old->cut = outer_frames == WHOLE
                       ? (uint32_t)cuts->count
                       : (uint32_t)TRY(add_cut(thinning, old, outer_frames, &tried));
        TRY(VEC_EXTEND(cuts, old->cut + 1));
        cuts->items[old->cut].key += old->samples;
        cuts->items[old->cut].value = old->cut;
    }
    return 0;
}

static int place_commonest(Thinning *thinning, uint32_t outer_frames, size_t count)
{
    AUTO_VEC KeyedList cuts = {0};
    TRY(try_cut(thinning, outer_frames, &cuts));
    if (cuts.count == 0)
        return 0;
    TRY(sort_keyed_alone(cuts.items, cuts.count));
    AUTO_FREE bool *chosen = TRY_ALLOC(calloc(cuts.count, sizeof(*chosen)));
    for (size_t i = cuts.count - MIN(count, cuts.count); i < cuts.count; i++)
        chosen[cuts.items[i].value] = true;
    VEC_FOREACH (old, &thinning->old)
        if (is_left(thinning, old) && chosen[old->cut])
            TRY(place(thinning, old, outer_frames));
    return 0;
}

static size_t count_left(const Thinning *thinning)
{
    size_t left = 0;
    VEC_FOREACH (old, &thinning->old)
        left += is_left(thinning, old);
    return left;
}

static int place_stacks(Thinning *thinning, size_t stacks_max)
{
    size_t left = count_left(thinning);
    if (left <= stacks_max)
        return place_commonest(thinning, WHOLE, left);

    AUTO_VEC KeyedList shortest = {0};
    TRY(try_cut(thinning, 0, &shortest));
    size_t room = stacks_max - MIN(shortest.count, stacks_max / 2);
    size_t spared = thinning->kept.stacks.count;
    for (size_t i = 0; i < ARRAY_LEN(rounds); i++)
        TRY(place_commonest(thinning, rounds[i].outer_frames,
                            spared + room * rounds[i].percent / 100 - thinning->kept.stacks.count));
    return place_commonest(thinning, 0, SIZE_MAX);
}

/* Entries that have merged may have had samples in the same second. */
static int join_buckets(Profile *profile, const uint32_t *entries)
{
    CLEANUP(index_deinit) Index index = {0};
    size_t kept = 0;
    VEC_FOREACH (bucket, &profile->buckets) {
        bucket->entry = entries[bucket->entry];
        uint64_t hash = hash_pair(bucket->entry, bucket->second);
        TimeBucket *same = NULL;
        INDEX_FOREACH (i, &index, hash)
            if (profile->buckets.items[i].entry == bucket->entry &&
                profile->buckets.items[i].second == bucket->second)
                same = &profile->buckets.items[i];
        if (same) {
            count_add(&same->count, bucket->count);
        } else {
            TRY(index_add(&index, hash, kept));
            profile->buckets.items[kept++] = *bucket;
        }
    }
    profile->buckets.count = kept;
    return 0;
}

static int replace_stacks(Thinning *thinning)
{
    Profile *profile = thinning->profile, *kept = &thinning->kept;
    AUTO_FREE uint32_t *entries = TRY_ALLOC(calloc(profile->entries.count + 1, sizeof(*entries)));
    for (size_t i = 0; i < profile->entries.count; i++) {
        ProfileEntry entry = profile->entries.items[i];
        entry.key.stack = thinning->old.items[entry.key.stack].position;
        entries[i] = TRY(profile_add_entry(kept, &entry.key, entry.count));
    }
    profile_swap_stacks(profile, kept);
    SWAP(profile->entries, kept->entries);
    SWAP(profile->entry_index, kept->entry_index);
    return join_buckets(profile, entries);
}

int profile_thin(Profile *profile, size_t stacks_max, const U32Vec *spared)
{
    if (profile->stacks.count <= stacks_max)
        return 0;
    CLEANUP(thinning_deinit) Thinning thinning = {.profile = profile};
    thinning.placeholder = TRY(catalog_add_placeholder(&profile->catalog, NAME_THINNED));
    TRY(describe_stacks(&thinning));
    for (size_t i = 0; spared && i < spared->count; i++)
        TRY(place(&thinning, &thinning.old.items[spared->items[i]], WHOLE));
    for (thinning.priority = PRIORITY_ON_CPU; thinning.priority > PRIORITY_UNUSED;
         thinning.priority--) {
        if (count_left(&thinning) == 0)
            continue;
        TRY(place_stacks(&thinning, stacks_max));
        stacks_max /= ROOM_DIVISOR;
    }
    return replace_stacks(&thinning);
}
