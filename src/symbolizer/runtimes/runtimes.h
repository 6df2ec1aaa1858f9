/* The table of runtimes. */
#pragma once

#include "symbolizer/runtimes/runtime.h"

/* The runtime whose executable or main library a file is, or NULL. */
const Runtime *runtimes_recognize(const ElfFile *file);

static inline Language runtimes_language_of(const ElfFile *file)
{
    const Runtime *runtime = runtimes_recognize(file);
    return runtime ? runtime->language : LANGUAGE_NONE;
}
