/*
 * Names a key from the strings that it points to, if they are still those that were sampled.
 *
 * Without opcache, each request compiles its functions again, at other addresses, and frees them at
 * its end. So such names are remembered by their tag, for the keys whose own strings have gone.
 */
#pragma once

#include "common/base/map.h"
#include "symbolizer/runtimes/runtime.h"

/* All zeros is the start. */
typedef struct PhpNames {
    Map remembered; /* by first line and tag: the name, a NUL, and the file */
    size_t bytes;
} PhpNames;

void php_names_deinit(PhpNames *names);

/* Returns the location, -ENOENT for no name, or -ENOMEM. */
int php_names_locate(PhpNames *names, RuntimeMemory *memory, const ScriptKey *key,
                     RuntimeCatalog *catalog);
