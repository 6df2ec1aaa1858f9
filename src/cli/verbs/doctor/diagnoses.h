/* What `perfsnap doctor` reports, and how a check adds to it. */
#pragma once

#include "cli/verbs/doctor/system.h"

typedef enum Severity {
    SEVERITY_OK,
    SEVERITY_NOTE,    /* perfsnap works, and could do more */
    SEVERITY_PROBLEM, /* samples, or the names of a whole kind of them, are being missed */
} Severity;

typedef struct Diagnosis {
    const char *check;
    Severity severity;
    Buffer message;
    Buffer command; /* for root's shell; every diagnosis above SEVERITY_OK has one */
    bool fixes;     /* false if the command only helps to find the fix */
} Diagnosis;

typedef VEC(Diagnosis) Diagnoses;

void diagnoses_deinit(Diagnoses *diagnoses);

/* What a check works with. As with a Buffer, a failed allocation is remembered until the end. */
typedef struct Doctor {
    const SystemInfo *info;
    const char *check;
    Diagnoses *diagnoses;
    bool failed;
} Doctor;

/* Adds a diagnosis of the current check. */
void doctor_report(Doctor *doctor, Severity severity, const char *format, ...) PRINTF(3, 4);

/* These give the last diagnosis its command: one that fixes it, or one that only helps to. */
void doctor_fix(Doctor *doctor, const char *format, ...) PRINTF(2, 3);
void doctor_suggest(Doctor *doctor, const char *format, ...) PRINTF(2, 3);
