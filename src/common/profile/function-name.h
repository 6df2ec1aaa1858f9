/* The name by which a function matches across builds. */
#pragma once

#include <stddef.h>

/*
 * The length of `name` without the marks of a compiler's copies and pieces of a function, such as
 * `.constprop.0`, `.isra.1`, `.part.0`, `.cold`, `.llvm.123` and ` [clone .cold]`.
 */
size_t function_stem_length(const char *name);
