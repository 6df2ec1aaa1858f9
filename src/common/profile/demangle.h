/* The names of C++ and Rust. This is a library of its own, so that the daemon does not link it. */
#pragma once

#include "common/base/buffer.h"

/*
 * Fills an empty buffer with the name as the source has it, or with `name` if that is not mangled.
 * It stops soon after STRING_MAX_BYTES.
 */
void demangle(const char *name, Buffer *out);
