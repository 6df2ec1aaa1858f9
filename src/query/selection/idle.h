/* Tells the idle loop from the interrupt work that also runs as pid 0. */
#pragma once

#include "common/profile/profile.h"

bool entry_is_idle(const Profile *profile, const ProfileEntry *entry);
