/* Runs another program for what it prints. */
#pragma once

#include "common/base/buffer.h"

/* Appends its standard output; `words` ends with NULL. Its errors and exit status are dropped. */
int command_read_output(const char *const *words, size_t max_bytes, Buffer *out);
