/* Makes rules for JIT code, from its instructions or from what a jitdump file has on it. */
#pragma once

#include "common/base/cursor.h"
#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/* A function as a jitdump file has it. All zeros is none. */
typedef struct DumpedCode {
    uint64_t runtime_address;
    Cursor code;
    Cursor eh_frame; /* written as if it lay after the code, at the next multiple of 8; or empty */
} DumpedCode;

/*
 * The rule comes from the dumped table, or else from the code: the dumped copy, if `memory` has
 * lost it. `in_call` says that the address is a return address less one. Where the instructions do
 * not tell, the rule is UNWIND_LIKELY_FRAME_POINTER.
 */
UnwindRule jit_rules_find(Code *memory, const DumpedCode *dumped, const UnwindAbi *abi,
                          uint64_t runtime_address, bool in_call);

enum { MEMORY_CACHED_BLOCKS = 16 };

/* A process's memory as code. It keeps what it has read, so it must serve one request only. */
typedef struct ProcessMemory {
    int fd; /* of /proc/PID/mem, or negative */
    uint64_t addresses[MEMORY_CACHED_BLOCKS];
    uint8_t blocks[MEMORY_CACHED_BLOCKS][CODE_BLOCK_BYTES];
} ProcessMemory;

Code process_memory_code(ProcessMemory *memory);
