/* Tells the idle loop from the work that is done under pid 0, such as interrupts. */
#pragma once

#include "common/profile/profile.h"

bool entry_is_idle(const Profile *profile, const ProfileEntry *entry);

static inline bool cumulative_is_idle(const Profile *profile, const Cumulative *cumulative)
{
    return profile->threads.items[cumulative->thread].tid == TID_IDLE;
}

/* The frame that a stack of pid 0 must keep beside its innermost, to stay idle or not idle. */
uint32_t idle_deciding_frame(const Profile *profile, const Stack *stack);
