/* What `status` and `doctor` both warn of, judged from the daemon's reply to `status`. */
#pragma once

#include "cli/output/advice.h"
#include "common/base/vec.h"

typedef struct Warning {
    const char *kind; /* "stacks", "names" or "retention" */
    Buffer message;   /* what is wrong */
    Buffer programs;  /* that it is about, each with a NUL after it */
    Advice advice;
} Warning;

typedef VEC(Warning) Warnings;

void warnings_deinit(Warnings *warnings);

/* Fills an empty list, with one warning for each remedy. Returns 0 or -ENOMEM. */
int warnings_find(const Reply *status, Warnings *out);
