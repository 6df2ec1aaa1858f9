/* What a fuzz target defines. libFuzzer calls it, and so does the replay of its corpus. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Returns 0, and aborts where an invariant does not hold. `data` has no NUL after its end. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Optional. Runs once, before the first input. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
