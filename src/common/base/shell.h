/* Tells a shell by its name. A script goes by its own name, and so is none. */
#pragma once

#include "common/base/text.h"

static inline bool name_is_of_shell(const char *name)
{
    static const char *const names[] = {"sh",   "bash", "dash", "ash",  "zsh",   "ksh",    "ksh93",
                                        "mksh", "csh",  "tcsh", "fish", "rbash", "busybox"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (text_equal(name, names[i]))
            return true;
    return false;
}
