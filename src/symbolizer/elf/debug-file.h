/*
 * Finds the files that hold what was stripped from another. Without a match, gives -ENOEXEC if a
 * candidate was damaged, and otherwise -ENOENT.
 */
#pragma once

#include "symbolizer/base/finder.h"
#include "symbolizer/elf/elf-file.h"

bool debug_file_has_dwarf(const ElfFile *file);

/* By build ID or debuglink, in the debug directories and then under the process's root. */
int debug_file_find(const Finder *finder, const ElfFile *file, ElfFile *out);

/* The alternate file (.gnu_debugaltlink), where `dwz -m` puts DWARF that several files share. */
int debug_file_find_alt(const Finder *finder, const ElfFile *file, ElfFile *out);

/* The compressed symbol table in .gnu_debugdata, known as MiniDebugInfo. */
int debug_file_unpack_embedded(const ElfFile *file, ElfFile *out);
