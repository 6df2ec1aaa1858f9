/* The doctor's judgement of the facts. Each check gives one finding or more. */
#pragma once

#include "cli/setup/facts.h"

typedef enum Level {
    LEVEL_OK,
    LEVEL_NOTE,    /* perfsnap works, and could do more */
    LEVEL_PROBLEM, /* samples, or the names of a whole kind of them, are being missed */
} Level;

typedef struct Finding {
    const char *check;
    Level level;
    Buffer message;
    Buffer command; /* for root's shell; empty if there is nothing to mend, or no way to */
} Finding;

typedef VEC(Finding) Findings;

void findings_deinit(Findings *findings);

/* Fills an empty list. Returns 0 or -ENOMEM. */
int findings_from_facts(const Facts *facts, Findings *out);
