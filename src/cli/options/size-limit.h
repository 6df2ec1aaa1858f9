/* The options --max-size and --max-memory, beyond which an export is thinned. */
#pragma once

#include <stdint.h>

/* Parses a size of at least `least_bytes`, or `none`, which is 0. Returns an exit status. */
int size_limit_take(const char *verb, const char *option, const char *text, uint64_t least_bytes,
                    uint64_t *out_bytes);
