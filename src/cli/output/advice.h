/* What to do about a module whose samples have no names. */
#pragma once

#include "common/base/buffer.h"

/*
 * Appends one sentence, in lower case and without a full stop: "install libc6-dbg". `build_id` may
 * be NULL or empty. It may search this machine's package lists, which takes some milliseconds, so
 * ask only about the modules that are shown.
 */
void advice_for_module(const char *module, const char *build_id, Buffer *out);

/* Appends the name of the package that holds the module's debug file, if this machine knows one. */
bool advice_debug_package(const char *module, const char *build_id, Buffer *out);
