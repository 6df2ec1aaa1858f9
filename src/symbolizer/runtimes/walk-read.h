/* For a reader that runs part of a walker. `WalkThread.memory` is its RuntimeMemory. */
#pragma once

#include "common/runtime/walker.h"
#include "symbolizer/runtimes/memory.h"

static inline bool walk_read(const WalkThread *thread, uint64_t address, void *out, uint32_t size)
{
    return runtime_memory_read(thread->memory, address, out, size) == 0;
}
