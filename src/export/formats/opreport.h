/* The XML of OProfile's `opreport -X`, schema 3.1. */
#pragma once

#include "common/profile/profile.h"
#include "export/stream/output.h"

typedef struct OpreportOptions {
    bool by_process; /* in place of by binary */
    bool details;    /* samples by address, and machine code */
    bool call_graph; /* each symbol's callers and callees */
} OpreportOptions;

/* Returns -ENODATA for a profile without samples, which the schema cannot express. */
int opreport_write(const Profile *profile, const OpreportOptions *options, OutputStream *stream);
