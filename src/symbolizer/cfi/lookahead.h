/*
 * Finds a rule by following the code to its return. The stack pointer is where the return needs it
 * on every path, so any one path will do. These give false if none is understood all the way.
 */
#pragma once

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/*
 * With `in_call`, the address is the last byte of a call, and else the first of an instruction.
 * A function that never returns is followed from its entry to the address instead. The rule is
 * UNWIND_NONE if the frame is understood, but no rule can describe it.
 */
bool lookahead_find_x86_64_rule(Code *code, uint64_t address, bool in_call, UnwindRule *out);

/* The same without flags, which take a second search. */
bool lookahead_find_x86_64_frame(Code *code, uint64_t address, bool in_call, UnwindRule *out);

/* A faster way, for an instruction in code that has a frame pointer during every call. */
bool lookahead_find_x86_64_rule_by_frames(Code *code, uint64_t address, UnwindRule *out);

bool lookahead_find_arm64_rule(Code *code, uint64_t elf_address, UnwindRule *out);
