/* The single checks behind findings_from_facts(). */
#pragma once

#include "cli/verbs/doctor/findings.h"

enum { PARANOID_ADMIN_ONLY = 3 }; /* a level that Debian adds, and its default */

/* As with a Buffer, a failed allocation is remembered until the end. */
typedef struct Exam {
    const Facts *facts;
    const char *check;
    Findings *findings;
    bool failed;
} Exam;

/* Adds a finding of the current check. */
void exam_say(Exam *exam, Level level, const char *format, ...) PRINTF(3, 4);

/* These give the last finding its command: one that mends it or, failing that, the nearest. */
void exam_mend(Exam *exam, const char *format, ...) PRINTF(2, 3);
void exam_suggest(Exam *exam, const char *format, ...) PRINTF(2, 3);

typedef void Check(Exam *exam);

Check check_kernel, check_paranoid, check_kernel_names, check_pmu, check_sample_rate;
Check check_service, check_capabilities, check_open_files;

/* These need the daemon's status. */
Check check_recording, check_snapshots, check_debug_files;
