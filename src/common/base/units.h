/*
 * Numbers, sizes and spans as people type them. Spaces around the text are ignored, and so is the
 * case of a unit. The parsers return 0, or -EINVAL or -ERANGE with a sentence.
 */
#pragma once

#include "common/base/clock.h"
#include "common/base/error.h"

#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

/* A whole decimal number from `min` to `max`. */
int units_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *out, Error *error);

/* `4096`, `512K`, `1.5 GiB`, `2gb`: powers of 1,024, as systemd reads them. */
int units_parse_size(const char *text, uint64_t *out_bytes, Error *error);

/* `90` (seconds), `500ms`, `1.5h`, `1h 30min`, `7 days`. */
int units_parse_span(const char *text, uint64_t *out_ns, Error *error);

/* `yes`, `true`, `on`, `1` and their opposites. */
int units_parse_switch(const char *text, bool *out, Error *error);

typedef struct UnitText {
    char text[32];
} UnitText;

/* For people: `1.5 MB` and `1h 30min`. */
UnitText units_format_size(uint64_t bytes);
UnitText units_format_span(uint64_t ns);

/* 0 if `whole` is. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}
