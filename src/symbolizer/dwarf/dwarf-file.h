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

/* The sections that names need. */
typedef enum DwarfSectionKind {
    DEBUG_ABBREV,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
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
    Elf_Data *data; /* where libdw looks; NULL if there is no such section */
} DwarfSection;

/* All zeros is a closed file. */
typedef struct DwarfFile {
    ElfFile file;
    Dwarf *dwarf;
    DwarfSection sections[DEBUG_SECTION_COUNT];
    VEC(void *) inflated;
    size_t inflated_bytes;
} DwarfFile;

/*
 * Opens `file` a second time, as the section headers are altered. -EFBIG is past the limit above,
 * -ENOTSUP is an unknown compression, and -ENOEXEC is damage.
 */
int dwarf_file_open(DwarfFile *out, const ElfFile *file);

/* Takes `fd`, and prepares the sections that end in .dwo. It leaves `dwarf` NULL. */
int dwarf_file_open_split(DwarfFile *out, int fd);

void dwarf_file_close(DwarfFile *file);
