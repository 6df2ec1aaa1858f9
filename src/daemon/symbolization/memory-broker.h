/*
 * Copies a process's memory for a symbolizer, which is not trusted with /proc/PID/mem.
 * Through JIT code only the executable mappings can be read, and through scripts the data too.
 *
 * Both finding a mapping and copying from it can hang, on the process's mmap lock or on a page of a
 * stalled file system. So each reply is made in a timed call.
 */
#pragma once

#include "daemon/processes/proc-scan.h"
#include "daemon/symbolization/broker.h"

/* The mappings that may be read, as far as one request has come to know them. */
typedef struct Permitted {
    AddressRanges ranges; /* the one that was found last, or all if the kernel can only list them */
    bool is_listed;
} Permitted;

/* Serves one request to a symbolizer. Set `broker` and `pinned`. */
typedef struct MemoryBroker {
    Broker *broker;
    PinnedFile *pinned; /* whose process may be read; or NULL for none */
    Permitted permitted;
    uint64_t waited_ns;
} MemoryBroker;

void memory_broker_deinit(MemoryBroker *memory);

/* Answers the body of a NEED_MEMORY with a GIVE_MEMORY. A failed copy is sent, not returned. */
int memory_broker_serve(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer);

/* The same for a NEED_PAGES. A page that cannot be copied has an empty blob. */
int memory_broker_serve_pages(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer);
