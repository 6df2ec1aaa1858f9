/*
 * The service that stores know samples by. `push` orders a snapshot's entries by it, and counts in
 * that order what it has sent, so a change here needs a new SeriesScheme.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/profile/profile.h"

/* Appends the systemd service of a cgroup, without instance and ending, if it lies in one. */
bool service_append_innermost(Buffer *out, const char *cgroup);

/* Likewise, but the service of a container's runtime, or one that holds pods, does not count. */
bool service_append_of_cgroup(Buffer *out, const char *cgroup);

/* For an entry that lies in no service: its program, or `kernel` for a kernel thread. */
const char *service_of_program(const Profile *profile, const ProfileEntry *entry);
