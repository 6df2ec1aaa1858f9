/* Finds a rule by following the code to its return, through a few well-known instructions. */
#pragma once

#include "common/unwind/rule.h"
#include "export/symbolizer/cfi/code.h"

/* False if any other instruction is on the way. */
bool lookahead_find_rule(Code *code, const UnwindAbi *abi, uint64_t elf_address, UnwindRule *out);
