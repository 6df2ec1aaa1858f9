/* Makes rules for JIT code, from its instructions or from what a jitdump file has on it. */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/cursor.h"
#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/* A function as a jitdump file has it. All zeros is none. */
typedef struct DumpedCode {
    uint64_t runtime_address;
    Cursor code;
    Cursor eh_frame; /* written as if it lay after the code, at the next multiple of 8; or empty */

    /* `eh_frame` as libdw reads it, once it has been needed. */
    void *file;
    Elf *elf;
    Dwarf_CFI *table;
} DumpedCode;

void dumped_code_deinit(DumpedCode *dumped);

/*
 * The rule comes from the dumped table, or else from the code: the dumped copy, if `memory` has
 * lost it. `in_call` says that the address is a return address less one. Where the instructions do
 * not tell, the rule is UNWIND_LIKELY_FRAME_POINTER.
 */
UnwindRule jit_rules_find(Code *memory, DumpedCode *dumped, const UnwindAbi *abi,
                          uint64_t runtime_address, bool in_call);

enum { MEMORY_CACHED_BLOCKS = 1024 }; /* as much as a JVM's batch of addresses touches */

/* Copies up to `size` bytes of a process. Returns how many, or a negative errno. */
typedef int MemoryCopy(void *context, uint64_t runtime_address, void *out, size_t size);

/* A process's memory as code. It keeps what it has read, so it must serve one request only. */
typedef struct ProcessMemory {
    MemoryCopy *copy;
    void *context;
    int failure; /* -ESRCH, -ETIMEDOUT or -ETIME, after which no copy is tried; or 0 */

    uint64_t addresses[MEMORY_CACHED_BLOCKS];
    bool is_readable[MEMORY_CACHED_BLOCKS];
    uint8_t blocks[][CODE_BLOCK_BYTES];
} ProcessMemory;

/* NULL without memory. It needs only free(). */
ProcessMemory *process_memory_new(MemoryCopy *copy, void *context);
Code process_memory_code(ProcessMemory *memory);
