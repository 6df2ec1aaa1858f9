/* Knows, by their bytes, the short runs of assembly that come without call frame information. */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/* Entry points, thread starts, signal trampolines and PLT stubs. False anywhere else. */
bool known_code_find_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address, UnwindRule *out);

/* For code that keeps a frame pointer, and so is exact also while it sets that up. */
UnwindRule known_code_frame_pointer_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address);
