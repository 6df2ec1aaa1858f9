/* Recognizes, by their bytes, well-known pieces of assembly that have no CFI. */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/* Entry points, thread starts, signal trampolines and PLT stubs. False anywhere else. */
bool known_code_find_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address, UnwindRule *out);

/* The rule for code that keeps a frame pointer. It is right in the prologue and epilogue too. */
UnwindRule known_code_frame_pointer_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address);

/* Whether the address is the last byte of a call, and so one less than a return address. */
bool known_code_ends_call(Code *code, const UnwindAbi *abi, uint64_t address);

/*
 * Whether the row that was found for an address is that of libc's call of main, on x86-64. The
 * first goes by the row alone, and the second confirms that by the code.
 */
enum { CALLER_OF_MAIN_MAX_BYTES = 256 };
bool known_code_may_call_main(const UnwindRow *row);
bool known_code_calls_main(Code *code, uint64_t elf_address, const UnwindRow *row);
