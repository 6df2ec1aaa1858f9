/* Points in time as people type them, and as journalctl takes them. */
#pragma once

#include "common/base/error.h"
#include "common/base/span.h"

/*
 * Reads `now`, `-15min`, `15 min ago`, `+1h` and `@1798168320`; or a day (`today`, `yesterday`,
 * `2026-12-25`, `Dec 25`), a time of day (`03:12`, `03:12:05`) or both, with an optional weekday
 * before and zone after (`Z`, `UTC`, `+01:00`, `Europe/Berlin`, or the local zone's own name).
 *
 * A time of day that the clocks repeat or skip is refused, unless its zone settles it.
 *
 * The result is a whole second, and above 0. Returns 0, -ENOMEM, or -EINVAL with a sentence. It may
 * change TZ for a moment, so call it before any thread starts.
 */
int time_parse(const char *text, uint64_t now_ns, uint64_t *out_ns, Error *error);

/* Reads `FROM..TO` likewise. An end that is left out stays as it is. */
int time_parse_span(const char *text, uint64_t now_ns, Span *span, Error *error);
