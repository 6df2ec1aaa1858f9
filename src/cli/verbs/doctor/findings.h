/* The doctor's judgement of the facts. Each check gives one finding or more. */
#pragma once

#include "cli/verbs/doctor/system.h"

typedef enum Level {
    LEVEL_OK,
    LEVEL_NOTE,    /* perfsnap works, and could do more */
    LEVEL_PROBLEM, /* samples, or the names of a whole kind of them, are being missed */
} Level;

typedef struct Finding {
    const char *check;
    Level level;
    Buffer message;
    Buffer command; /* for root's shell; every finding above LEVEL_OK has one */
    bool mends;     /* else the message says what does, and the command leads towards that */
} Finding;

typedef VEC(Finding) Findings;

void findings_deinit(Findings *findings);

/* Fills an empty list. Returns 0 or -ENOMEM. */
int findings_from_facts(const Facts *facts, Findings *out);
