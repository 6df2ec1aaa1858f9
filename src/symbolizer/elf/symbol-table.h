/*
 * The functions of an ELF symbol table, by address. The names stay in the file, so the index takes
 * 16 bytes a function, and serves again when the same file is opened anew.
 */
#pragma once

#include "symbolizer/base/spans.h"
#include "symbolizer/elf/elf-file.h"

/* All zeros is a table that has not been read. */
typedef struct SymbolTable {
    bool is_read;
    bool is_complete; /* .symtab, and not .dynsym, which has only exported symbols */
    bool is_damaged;  /* libelf cannot read the symbols, or the name of one */
    size_t symbols_section, names_section;
    Spans functions; /* each value is a symbol's index */
} SymbolTable;

typedef struct ElfFunction {
    uint64_t address, size;
    bool size_is_guessed; /* the symbol has no size, so this is the distance to the next */
    const char *name;     /* perhaps mangled, and with a version after `@` */
} ElfFunction;

void symbol_table_deinit(SymbolTable *table);

/* Reads .symtab, or else .dynsym, unless that is done. Returns 0 or -ENOMEM. */
int symbol_table_read(SymbolTable *table, const ElfFile *file);

/* Of several names for one function, gives the public one. */
bool symbol_table_find(const SymbolTable *table, const ElfFile *file, uint64_t elf_address,
                       ElfFunction *out);

/* The value of a symbol, by a scan. 0 if there is none. */
uint64_t symbol_table_value_of(const SymbolTable *table, const ElfFile *file, const char *name);
