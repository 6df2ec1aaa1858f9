/* Times as the XML holds them: `2026-12-25T03:12:00.000Z`. */
#pragma once

#include "common/base/macro.h"

typedef struct Timestamp {
    char text[32];
} Timestamp;

Timestamp timestamp_format(uint64_t ns);

/* Reads an xs:dateTime that has a zone and lies from 1970 to 2500. Returns 0 or -EINVAL. */
int timestamp_parse(const char *text, size_t size, uint64_t *out_ns);
