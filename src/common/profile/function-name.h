/* Names by which functions match, across builds and what people type. */
#pragma once

#include "common/profile/frames.h"

/*
 * The length of `name` without the marks of a compiler's copies and pieces of a function, such as
 * `.constprop.0`, `.isra.1`, `.part.0`, `.cold`, `.llvm.123` and ` [clone .cold]`.
 */
size_t function_stem_length(const char *name);

/* Whether a function is the one that a person asked for: with or without parameters, or a clone. */
bool function_is_called(const char *name, const char *linkage_name, const char *wanted);
bool frame_is_called(const Catalog *catalog, const Frame *frame, const char *wanted);
