/*
 * HotSpot. Its frames are on the native stack, so there is no walk: this reader gives the unwind
 * rules and the names of the code cache, and the names of interpreted frames, which come to it as
 * the addresses of bytecode-address.h.
 */
#pragma once

#include "symbolizer/runtimes/runtime.h"

extern const Runtime java_runtime;
