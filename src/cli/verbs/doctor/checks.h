/* The checks of `perfsnap doctor`. Each gives one diagnosis or more. */
#pragma once

#include "cli/verbs/doctor/diagnoses.h"

/* Runs every check, and fills an empty list. Returns 0 or -ENOMEM. */
int checks_run(const SystemInfo *info, Diagnoses *out);
