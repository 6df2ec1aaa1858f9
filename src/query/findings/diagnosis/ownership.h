/* Tells a program's own code from its libraries' and the system's, by names and paths. */
#pragma once

#include "common/profile/frames.h"

/* The later it is, the more a function says to whoever must mend the program. */
typedef enum Ownership {
    OWNED_BY_NOBODY, /* it has no name */
    OWNED_BY_SYSTEM, /* the kernel, the C library, a runtime or its standard library */
    OWNED_BY_LIBRARY,
    OWNED_BY_APPLICATION,
} Ownership;

/* `under_script` says that its stack has a script's frames, which native ones only serve. */
Ownership frame_ownership(const Catalog *catalog, const Frame *frame, bool under_script);
