/*
 * Go's pclntab, the table from which its runtime prints stack traces. It survives `-ldflags='-s
 * -w'`, and is read in place. The layouts are those of 64-bit Go 1.18 and later.
 */
#pragma once

#include "symbolizer/base/source.h"
#include "symbolizer/elf/elf-file.h"

/* All zeros is the table of a file that is not Go. It lasts until the file is closed. */
typedef struct GoTable {
    uint64_t function_count;
    uint64_t text_address;
    uint8_t instruction_bytes;
    bool has_start_lines;    /* since Go 1.20 */
    bool has_unknown_layout; /* its inlined calls were not found */
    Cursor names, unit_files, file_names, values, functions, function_data;
} GoTable;

typedef struct GoFunction {
    uint64_t address, size;
    SourceFrame definition;
    uint8_t flags;
    uint32_t first_unit_file;
    uint32_t frame_sizes, files, lines, inlinings; /* offsets into `values`; 0 for none */
    Cursor inlined_calls;
} GoFunction;

/* Returns 0 or -ENOMEM. */
int go_table_read(GoTable *out, const ElfFile *file);

bool go_table_find(const GoTable *table, uint64_t elf_address, GoFunction *out);

void go_function_find_chain(const GoTable *table, const GoFunction *function, uint64_t elf_address,
                            SourceChain *out);

/* How far the stack pointer is below where it was at the function's entry; -1 if not known. */
int32_t go_function_frame_bytes(const GoTable *table, const GoFunction *function,
                                uint64_t elf_address);
