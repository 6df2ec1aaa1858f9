/*
 * A file opened with libdw. Left to itself, libdw would inflate every debug section with zlib, and
 * open other files unchecked. So it is shown only the sections that names need, already inflated.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/vec.h"
#include "symbolizer/elf/elf-file.h"

/* A file whose sections inflate to more than this goes without lines. */
#define INFLATED_MAX_BYTES (256 * MIB)

/* All zeros is a closed file. */
typedef struct DwarfFile {
    ElfFile file;
    Dwarf *dwarf;
    Cursor lines, line_strings, strings; /* .debug_line, .debug_line_str and .debug_str */
    VEC(void *) inflated;
    size_t inflated_bytes;
} DwarfFile;

/* Opens `file` a second time, as the section headers are altered. */
int dwarf_file_open(DwarfFile *out, const ElfFile *file);
void dwarf_file_close(DwarfFile *file);
