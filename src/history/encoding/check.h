/* The rules of the model that code relies on, beyond positions being in range. */
#pragma once

#include "common/base/error.h"
#include "common/profile/profile.h"

/* Of the span, the sources, the events and the CPUs. Returns 0 or -EBADMSG. */
int check_header(const Profile *profile, Error *error);

/* Of the rest: seconds lie in their spans, and sums hold. Returns 0, -EBADMSG or -ENOMEM. */
int check_samples(const Profile *profile, Error *error);
