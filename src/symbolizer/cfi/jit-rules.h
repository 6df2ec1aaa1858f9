/* Makes rules for JIT code, which has no tables, from its instructions. */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/*
 * `in_call` says that the address is a return address less one. Where the instructions do not tell,
 * the rule is UNWIND_LIKELY_FRAME_POINTER.
 */
UnwindRule jit_rules_find(Code *code, const UnwindAbi *abi, uint64_t runtime_address, bool in_call);

enum { MEMORY_CACHED_BLOCKS = 16 };

/* A process's memory as code. It keeps what it has read, so it must serve one request only. */
typedef struct ProcessMemory {
    int fd; /* of /proc/PID/mem, or negative */
    uint64_t addresses[MEMORY_CACHED_BLOCKS];
    uint8_t blocks[MEMORY_CACHED_BLOCKS][CODE_BLOCK_BYTES];
} ProcessMemory;

Code process_memory_code(ProcessMemory *memory);
