/* Finds the files that hold what was stripped from another. One that does not match is -ENOENT. */
#pragma once

#include "symbolizer/base/finder.h"
#include "symbolizer/elf/elf-file.h"

bool debug_file_has_dwarf(const ElfFile *file);

/* By build ID or debuglink, in the debug directories and then under the process's root. */
int debug_file_find(const Finder *finder, const ElfFile *file, ElfFile *out);

/* The file in which `dwz -m` put what the DWARF of `file` shares with other files. */
int debug_file_find_alt(const Finder *finder, const ElfFile *file, ElfFile *out);

/* The symbol table that .gnu_debugdata holds, compressed. */
int debug_file_unpack_embedded(const ElfFile *file, ElfFile *out);
