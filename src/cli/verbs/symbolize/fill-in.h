/* Gives a profile the names and lines that were out of reach when it was taken. */
#pragma once

#include "cli/verbs/symbolize/debug-files.h"
#include "common/profile/profile.h"

/* No count changes, and no name is lost. Returns 0 or -ENOMEM. */
int profile_fill_in_names(Profile *profile, DebugStore *store);
