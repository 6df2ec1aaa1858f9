/* What the daemon and its workers take of the machine. */
#pragma once

#include "common/base/macro.h"

typedef struct Cost {
    uint64_t cpu_ns;         /* since the start, with workers that have ended */
    uint64_t resident_bytes; /* now */
    uint64_t workers;        /* now */
} Cost;

/* What cannot be read counts as nothing. */
Cost cost_measure(void);
