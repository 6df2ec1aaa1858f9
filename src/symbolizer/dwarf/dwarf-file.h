/*
 * A file opened with libdw. Left to itself, libdw would inflate every debug section with zlib, and
 * open other files unchecked. So it is shown only the sections that are needed, already inflated.
 */
#pragma once

#include <elfutils/libdw.h>

#include "common/base/vec.h"
#include "symbolizer/elf/elf-file.h"

/* The heap that one file's DWARF may take. Its inflated sections may take three quarters of it. */
#define DWARF_MAX_BYTES (352 * MIB)

static inline size_t dwarf_sections_max_bytes(size_t dwarf_max_bytes)
{
    return dwarf_max_bytes / 4 * 3;
}

/* What a file is opened for, which decides the sections that are inflated. */
typedef enum DwarfUse {
    DWARF_FOR_NAMES,       /* lines and inlined functions */
    DWARF_FOR_SPLIT_NAMES, /* the same, from the sections that end in .dwo */
    DWARF_FOR_LINES,       /* the line tables alone */
    DWARF_FOR_FRAMES,      /* .debug_frame alone */
} DwarfUse;

/* The sections that some use needs. */
typedef enum DwarfSectionKind {
    DEBUG_ABBREV,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_FRAME,
    DEBUG_INFO,
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_SECTION_COUNT,
} DwarfSectionKind;

typedef struct DwarfSection {
    Cursor bytes;
    Elf_Scn *elf;     /* NULL if there is no such section */
    bool is_inflated; /* by this file, into its heap */
} DwarfSection;

/* Sections that were inflated before, by kind. All zeros is none. */
typedef struct InflatedSections {
    Cursor bytes[DEBUG_SECTION_COUNT];
} InflatedSections;

/* All zeros is a closed file. */
typedef struct DwarfFile {
    ElfFile file;
    Dwarf *dwarf;
    DwarfSection sections[DEBUG_SECTION_COUNT];
    VEC(void *) inflated;
    size_t inflated_bytes;
} DwarfFile;

/* The heap that opening it takes, by its section headers. Sections stored plain take none. */
size_t dwarf_file_estimate(const ElfFile *file, DwarfUse use);

/*
 * Opens `file` a second time, as the section headers are altered. -EFBIG is past the limit above,
 * -ENOTSUP is an unknown compression, and -ENOEXEC is damage. The sections in `known`, which may be
 * NULL, are used in place and must outlive the file.
 */
int dwarf_file_open(DwarfFile *out, const ElfFile *file, DwarfUse use,
                    const InflatedSections *known);

/* Takes `fd`, and prepares the sections that end in .dwo. It leaves `dwarf` NULL. */
int dwarf_file_open_split(DwarfFile *out, int fd);

void dwarf_file_close(DwarfFile *file);

/* Gives libdw other bytes for a section, from the next dwarf_begin_elf() on. */
void dwarf_section_substitute(Elf_Scn *section, Cursor bytes);
