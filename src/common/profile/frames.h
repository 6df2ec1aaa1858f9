/*
 * A stack as the programmer sees it: each place stands for the functions that were inlined there,
 * and for the one that holds them.
 *
 *     FrameWalk walk = frame_walk(profile, stack);
 *     for (Frame frame; frame_walk_next(&walk, &frame);)
 *         puts(profile_text(profile, frame.name));
 */
#pragma once

#include "common/profile/profile.h"

typedef struct Frame {
    uint32_t place;
    uint32_t symbol, module; /* those of the place */
    StringId name, file;
    uint32_t line; /* where this function is at that place, or 0 */
    bool inlined;
} Frame;

static inline uint32_t place_frame_count(const Place *place)
{
    return place->inlined_count + 1;
}

/* Level 0 is the innermost function, and the last level the symbol itself. */
static inline Frame place_frame(const Catalog *catalog, uint32_t position, uint32_t level)
{
    const Place *place = &catalog->places.items[position];
    const Symbol *symbol = &catalog->symbols.items[place->symbol];
    Frame frame = {.place = position, .symbol = place->symbol, .module = symbol->module};
    if (level < place->inlined_count) {
        const Inlined *inlined = &catalog->inlined.items[place->first_inlined + level];
        frame.name = inlined->name;
        frame.file = inlined->file;
        frame.line = inlined->line;
        frame.inlined = true;
    } else {
        frame.name = symbol->name;
        frame.file = place->file ? place->file : symbol->file;
        frame.line = place->line;
    }
    return frame;
}

typedef struct FrameWalk {
    const Catalog *catalog;
    const uint32_t *next, *end;
    uint32_t level;
} FrameWalk;

/* Walks from the sampled function outwards. */
static inline FrameWalk frame_walk(const Profile *profile, const Stack *stack)
{
    const uint32_t *places = profile_frames(profile, stack);
    return (FrameWalk){.catalog = &profile->catalog, .next = places, .end = places + stack->depth};
}

static inline bool frame_walk_next(FrameWalk *walk, Frame *out)
{
    if (walk->next == walk->end)
        return false;
    *out = place_frame(walk->catalog, *walk->next, walk->level++);
    if (!out->inlined) {
        walk->next++;
        walk->level = 0;
    }
    return true;
}
