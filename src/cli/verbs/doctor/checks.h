/* The checks of `perfsnap doctor`. Each gives one finding or more. */
#pragma once

#include "cli/verbs/doctor/findings.h"

enum { PARANOID_ADMIN_ONLY = 3 }; /* a level that Debian adds, and its default */

typedef void Check(Doctor *doctor);

Check check_kernel, check_paranoid, check_kernel_names, check_pmu, check_sample_rate;
Check check_service, check_capabilities, check_open_files;

/* These need the daemon's status. */
Check check_recording, check_snapshots, check_debug_files;

/* Runs every check, and fills an empty list. Returns 0 or -ENOMEM. */
int checks_run(const SystemInfo *info, Findings *out);
