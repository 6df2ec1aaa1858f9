/*
 * Copies a process's memory for a symbolizer, which is not trusted with /proc/PID/mem.
 * Through JIT code only the executable mappings can be read, and through scripts the data too.
 *
 * Both listing the mappings and copying from one can hang, on the process's mmap lock or on a page
 * of a stalled file system. So each is a timed call.
 */
#pragma once

#include "daemon/processes/proc-scan.h"
#include "daemon/symbolization/broker.h"

/* Serves one request to a symbolizer. Set `broker` and `pinned`. */
typedef struct MemoryBroker {
    Broker *broker;
    PinnedFile *pinned;      /* whose process may be read; or NULL for none */
    AddressRanges permitted; /* as of the first copy */
    bool is_listed;
    uint64_t waited_ns;
} MemoryBroker;

void memory_broker_deinit(MemoryBroker *memory);

/* Answers the body of a NEED_MEMORY with a GIVE_MEMORY. A failed copy is sent, not returned. */
int memory_broker_serve(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer);

/* The same for a NEED_PAGES. A page that cannot be copied has an empty blob. */
int memory_broker_serve_pages(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer);
