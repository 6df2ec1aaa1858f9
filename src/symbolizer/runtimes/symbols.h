/* Finds a runtime's variables and functions in its file. Each call reads a whole table. */
#pragma once

#include "symbolizer/elf/elf-file.h"

/*
 * The ELF address of a symbol that the file defines and exports, or 0. For a thread-local variable
 * it is the offset in the file's block. `out` may be NULL.
 */
uint64_t runtime_find_export(const ElfFile *file, const char *name, GElf_Sym *out);

/* The same, but it goes on to .symtab, which can be long. `recognizes` should do without. */
uint64_t runtime_find_symbol(const ElfFile *file, const char *name, GElf_Sym *out);
