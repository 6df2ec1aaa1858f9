/* The checks of `perfsnap doctor`. Each gives one finding or more. */
#pragma once

#include "cli/verbs/doctor/findings.h"

/* Runs every check, and fills an empty list. Returns 0 or -ENOMEM. */
int checks_run(const SystemInfo *info, Findings *out);
