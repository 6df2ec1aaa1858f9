/* Doctor's checks of the kernel and its sysctls. */
#pragma once

#include "cli/verbs/doctor/diagnoses.h"

void check_kernel(Doctor *doctor);
void check_paranoid(Doctor *doctor);
void check_kernel_names(Doctor *doctor);
void check_pmu(Doctor *doctor);
void check_sample_rate(Doctor *doctor);

enum { PARANOID_ADMIN_ONLY = 3 }; /* a level that Debian adds, and its default */
