/*
 * The service that stores know samples by. `push` orders a snapshot's entries by it, and counts in
 * that order what it has sent, so a change here needs a new SeriesScheme.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/profile/profile.h"

/*
 * Appends the systemd service that a cgroup lies in, without instance and ending, if there is one.
 * That of a container's runtime, or one that holds pods, does not count.
 */
bool service_append_of_cgroup(Buffer *out, const char *cgroup);

/* Appends that of the entry's cgroup, or else its program, or `kernel` for a kernel thread. */
void service_append(Buffer *out, const Profile *profile, const ProfileEntry *entry);

/* The parts of that, from which `push` makes the services of its earlier schemes. */

/* As service_append_of_cgroup(), but any service counts. */
bool service_append_innermost(Buffer *out, const char *cgroup);
const Module *service_outermost_module(const Profile *profile, const ProfileEntry *entry);
void service_append_program(Buffer *out, const Profile *profile, const ProfileEntry *entry,
                            bool starts_in_kernel);
