/*
 * The frame whose own time a sample is. On a CPU that is the innermost one. Every wait ends in the
 * scheduler, so a wait belongs to the function that asked for it: the innermost one outside the
 * kernel, the C library and a language's standard library.
 */
#pragma once

#include "common/profile/frames.h"

typedef struct OwnFrame {
    uint32_t position; /* in the stack */
    uint32_t level;    /* among the functions that are inlined there, as in frames.h */
} OwnFrame;

/* Whether a frame is outside the kernel, the C library and a language's standard library. */
bool frame_is_of_program(const Catalog *catalog, const Frame *frame);

/*
 * Where a stack has no such function, this is its innermost one of a script or, failing that,
 * outside the kernel or, failing that, outside the scheduler.
 */
OwnFrame own_frame_of_wait(const Profile *profile, const Stack *stack);

/* The own frame that an entry has once its runtime's functions are hidden; see scripts.h. */
OwnFrame own_frame_shown(const Profile *profile, const Stack *stack, bool of_wait);

static inline OwnFrame own_frame(const Profile *profile, const ProfileEntry *entry)
{
    return entry->key.wait == WAIT_NONE
               ? (OwnFrame){0}
               : own_frame_of_wait(profile, &profile->stacks.items[entry->key.stack]);
}

static inline uint32_t own_location(const Profile *profile, const ProfileEntry *entry)
{
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    return profile_frames(profile, stack)[own_frame(profile, entry).position];
}
