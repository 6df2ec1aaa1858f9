/* What the stepper must know of the processor that its stopped program runs on. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "common/base/macro.h"

typedef struct Tracee {
    pid_t pid;
    int memory_fd;
} Tracee;

typedef struct Registers {
    uint64_t sampled[33]; /* in the order of a sample */
    uint64_t pc, sp;
} Registers;

static inline void require(bool condition, const char *what)
{
    if (!condition) {
        perror(what);
        _exit(1);
    }
}

Registers tracee_read_registers(const Tracee *tracee);

/* Where a function that has just been entered returns to. */
uint64_t tracee_read_return_address(const Tracee *tracee, const Registers *now);

bool tracee_has_called(const Tracee *tracee, const Registers *before, const Registers *now);

/* Does the work of the next instruction, if it is one that would fail under a single step. */
bool tracee_emulate(const Tracee *tracee, const Registers *now);
