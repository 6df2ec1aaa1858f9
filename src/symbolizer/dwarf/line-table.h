/*
 * One unit's line table, for DWARF 2 to 5.
 *
 * libdw's reader would not do. It sorts all rows together, so those of functions that the linker
 * discarded, which count up from address 0, get among the real ones. It also keeps 64 bytes a row.
 */
#pragma once

#include "common/profile/string-table.h"
#include "symbolizer/base/spans.h"
#include "symbolizer/dwarf/dwarf-file.h"

typedef struct LineRow {
    uint32_t offset; /* from the start of its sequence */
    uint32_t file;   /* a number in LineFiles, which the owner may replace */
    uint32_t line;
} LineRow;

/* All zeros is an empty table. */
typedef struct LineTable {
    Spans sequences;   /* each value is an index into `first_rows` */
    U32Vec first_rows; /* and after the last sequence's, the number of rows */
    VEC(LineRow) rows;
    bool is_damaged;
} LineTable;

void line_table_deinit(LineTable *table);
size_t line_table_bytes(const LineTable *table);

#define NO_LINE_TABLE UINT64_MAX /* as an offset */

/* The bytes that the table at `offset` has in .debug_line. 0 if there is none, or it is cut. */
uint64_t line_table_size(const DwarfFile *file, uint64_t offset);

/* The most heap that the rows of that table can take. */
size_t line_table_estimate(const DwarfFile *file, uint64_t offset);

/* Keeps the sequences that start in `code`, up to any damage. Returns 0 or -ENOMEM. */
int line_table_read(LineTable *table, const DwarfFile *file, uint64_t offset, AddressRange code);

/* NULL where there is no row. */
const LineRow *line_table_find(const LineTable *table, uint64_t elf_address);

typedef struct LineFile {
    const char *name;
    uint64_t directory;
    StringId path; /* 0 until asked for */
} LineFile;

typedef VEC(LineFile) LineFileList;

/* The files that a line table numbers. It points into the DwarfFile. */
typedef struct LineFiles {
    const char *comp_dir;
    LineFileList directories, files;
    bool is_damaged;
} LineFiles;

void line_files_deinit(LineFiles *files);

/* `alt` is the alternate file that dwz made, or a closed one. Returns 0 or -ENOMEM. */
int line_files_read(LineFiles *files, const DwarfFile *file, const DwarfFile *alt, uint64_t offset,
                    const char *comp_dir);

/* Returns the id of a file's whole path, 0 for a bad number, or -ENOMEM. */
int line_files_path(LineFiles *files, uint64_t number, Strings *strings);
