/*
 * Section headers for a file that has none, as after `sstrip`. The loader needs only the program
 * headers and the dynamic segment, and those tell where most of what names and unwinding need lies.
 */
#pragma once

#include "symbolizer/elf/elf-file.h"

/* The names of the sections that stand for whole segments. */
#define SECTION_CODE_SEGMENT ".code"
#define SECTION_DATA_SEGMENT ".data-segment"

/*
 * Maps a file without section headers again, and appends synthetic ones in memory, so that all
 * readers and libdw can treat it like any other. Leaves other files as they are.
 */
int section_headers_restore(ElfFile *file);

static inline bool section_headers_are_made(const ElfFile *file)
{
    return file->mapped_bytes > 0;
}
