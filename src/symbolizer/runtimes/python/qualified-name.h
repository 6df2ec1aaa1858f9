/*
 * Before 3.11 a code object has only its bare name. The qualified one is in the function that was
 * made of it, and among the constants of the code around it, but it points to neither. So these are
 * searched for from its module's globals, through classes, decorators and descriptors.
 */
#pragma once

#include "symbolizer/runtimes/python/objects.h"

/*
 * `name` holds the bare name, and keeps it if there is no other. Returns 0, -ENOMEM, or
 * runtime_memory_failure() for a search that was cut short.
 */
int python_qualify_name(const PythonHeap *heap, uint64_t code, uint64_t globals, Buffer *name);
