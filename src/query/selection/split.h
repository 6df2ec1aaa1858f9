/* Takes a merged profile apart into its sources. */
#pragma once

#include "common/profile/profile.h"

/* Gets a profile of one source and the events that it sampled. An error ends the split. */
typedef int SourceHandler(void *context, const Profile *profile);

/* Afterwards the profile can only be freed. Returns 0, -ENOMEM or the handler's error. */
int split_sources(Profile *profile, SourceHandler *handler, void *context);
