#include "symbolizer/cfi/jit-rules.h"

#include "symbolizer/cfi/known-code.h"
#include "symbolizer/cfi/lookahead.h"

UnwindRule jit_rules_find(Code *code, const UnwindAbi *abi, uint64_t runtime_address, bool in_call)
{
    UnwindRule rule = {.kind = UNWIND_LIKELY_FRAME_POINTER};
    /* The process has ended, or has freed the code, so no call can be told from anything else. */
    if (!code_matches(code, runtime_address, "..")) {
        rule.flags = UNWIND_FROM_CODE | unwind_call_flags(true, true);
        return rule;
    }

    bool ends_call = in_call && known_code_ends_call(code, abi, runtime_address);
    if (abi == &unwind_abi_arm64)
        lookahead_find_arm64_rule(code, runtime_address, &rule);
    else
        lookahead_find_x86_64_rule(code, runtime_address, ends_call, &rule);
    rule.flags |= UNWIND_FROM_CODE | unwind_call_flags(in_call, ends_call);
    return rule;
}

static const uint8_t *read_block(void *context, uint64_t address)
{
    ProcessMemory *memory = context;
    size_t slot = address / CODE_BLOCK_BYTES % MEMORY_CACHED_BLOCKS;
    if (memory->addresses[slot] != address) {
        ssize_t size = pread(memory->fd, memory->blocks[slot], CODE_BLOCK_BYTES, (off_t)address);
        memory->addresses[slot] = size == CODE_BLOCK_BYTES ? address : 0;
    }
    return memory->addresses[slot] != 0 ? memory->blocks[slot] : NULL;
}

Code process_memory_code(ProcessMemory *memory)
{
    return (Code){.read_block = read_block, .context = memory};
}
