/* The option --max-size of the verbs that write a page. */
#pragma once

#include <stdint.h>

/* Parses its argument. No limit is 0. Returns an exit status. */
int page_size_take(const char *verb, const char *text, uint64_t *out_bytes);
