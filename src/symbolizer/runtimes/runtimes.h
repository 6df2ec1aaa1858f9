/* The table of runtimes. */
#pragma once

#include "symbolizer/runtimes/runtime.h"

/* The runtime whose executable or main library a file is, or NULL. */
const Runtime *runtimes_recognize(const ElfFile *file);
