/* Corrects the rows that glibc's arm64 assembly is known to get wrong. */
#pragma once

#include <elfutils/libdw.h>

#include "common/unwind/rule.h"
#include "symbolizer/cfi/code.h"

/* `row` is what `table` says of the address. */
void errata_fix_arm64_row(Dwarf_CFI *table, Code *code, uint64_t elf_address, UnwindRow *row);
