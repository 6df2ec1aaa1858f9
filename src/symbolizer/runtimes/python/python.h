/* CPython, in an executable or as libpython. It needs only the symbols that extensions link to. */
#pragma once

#include "symbolizer/runtimes/runtime.h"

extern const Runtime python_runtime;
