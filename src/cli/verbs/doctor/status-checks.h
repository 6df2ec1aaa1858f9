/* Doctor's checks of what a running daemon says in its status. */
#pragma once

#include "cli/verbs/doctor/diagnoses.h"

void check_recording(Doctor *doctor);
void check_waiting(Doctor *doctor);
void check_runtimes(Doctor *doctor);
void check_snapshots(Doctor *doctor);
void check_history(Doctor *doctor);
void check_workers(Doctor *doctor);
void check_debug_files(Doctor *doctor);
void check_warnings(Doctor *doctor);
