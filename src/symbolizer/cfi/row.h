/* Turns one row of DWARF's call frame table into a rule. */
#pragma once

#include <elfutils/libdw.h>

#include "common/unwind/rule.h"

/* False if `table`, which may be NULL, has no such row. One too complex gives UNWIND_NONE. */
bool row_find(Dwarf_CFI *table, const UnwindAbi *abi, uint64_t elf_address, UnwindRow *out);
