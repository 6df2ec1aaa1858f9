/* The sentence that goes with a negative errno, for failures that a person will read. */
#pragma once

#include "common/base/macro.h"

enum { ERROR_MAX_BYTES = 1024 }; /* room for a path, a cause and a remedy; the rest is cut */

typedef struct Error {
    char text[ERROR_MAX_BYTES];
} Error;

/*
 * Sets the sentence. `%m` describes `code`. The arguments may point into `error`, which may be
 * NULL.
 */
void error_format(Error *error, int code, const char *format, ...) PRINTF(3, 4);

/*
 * The same, yielding `code`, a negative errno: `return ERROR(error, r, "cannot open %s: %m",
 * path)`.
 */
#define ERROR(error, code, ...)                                                                    \
    ({                                                                                             \
        int error_code_ = (code);                                                                  \
        error_format(error, error_code_, __VA_ARGS__);                                             \
        error_code_;                                                                               \
    })

/* The sentence, or the errno's own words where none was set. */
const char *error_text(const Error *error, int code);
