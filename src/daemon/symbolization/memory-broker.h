/*
 * Copies a process's memory for a symbolizer, which is not trusted with /proc/PID/mem.
 * Through JIT code only the executable mappings can be read, and through scripts the data too.
 *
 * Both finding a mapping and copying from it can hang, on the process's mmap lock or on a page of a
 * stalled file system.
 */
#pragma once

#include "daemon/processes/pinned-file.h"
#include "daemon/processes/proc-scan.h"

/* The mappings that may be read, as far as one request has come to know them. */
typedef struct Permitted {
    AddressRanges ranges; /* the one that was found last, or all if the kernel can only list them */
    bool is_listed;
} Permitted;

/*
 * Makes the body of the GIVE_MEMORY for that of a NEED_MEMORY or NEED_PAGES. A failed copy is in
 * the reply, and only a malformed need is returned. With a NULL `pinned`, nothing may be read.
 */
int memory_broker_copy(Permitted *permitted, const PinnedFile *pinned, MessageType type,
                       const Buffer *need, Buffer *out_reply);
