/* Makes a profile fit to be shown outside the company. */
#pragma once

#include "common/profile/profile.h"

/*
 * Fills an empty profile with the same samples, but without machine code, folders, cgroups and
 * their usage, labels, users, arguments, what was waited on, and the ids of machines and boots.
 * Hosts become `host-1`, `host-2` and so on. Returns 0 or -ENOMEM.
 */
int redact_profile(const Profile *from, Profile *to);

/* After a failure, the profile can only be freed. */
int redact_in_place(Profile *profile);
