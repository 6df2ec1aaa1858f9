/*
 * A stack that holds a script's frames. Its runtime's own functions, which are those of a module
 * that has `runtime` set, serve the script and are hidden unless they are asked for. A stack
 * without a script's frame hides nothing.
 */
#pragma once

#include "common/profile/frames.h"

static inline bool location_is_of_script(const Catalog *catalog, uint32_t location)
{
    return location_module(catalog, location)->language != LANGUAGE_NONE;
}

static inline bool location_is_of_runtime(const Catalog *catalog, uint32_t location)
{
    return location_module(catalog, location)->runtime != LANGUAGE_NONE;
}

/* Those that have a module in the catalog. */
Languages catalog_languages(const Catalog *catalog);

bool stack_has_script(const Profile *profile, const Stack *stack);

/* The position of the innermost frame that is not hidden. */
uint32_t stack_first_shown(const Profile *profile, const Stack *stack);

/* Whether a script's frame is in its language's standard library, or has no source. */
bool script_frame_is_of_library(const Catalog *catalog, const Frame *frame);

/* Whether a source file, or an extension, is part of Python's standard library. */
bool path_is_of_python_library(const char *path);
