#include "symbolizer/dwarf/split-file.h"

#include <dwarf.h>

#include "common/base/text.h"

/* DW_SECT_*. In GNU's version 2, column 8 is .debug_macro, but such a file has no range lists. */
enum { COLUMN_INFO = 1, COLUMN_ABBREV = 3, COLUMN_STR_OFFSETS = 6, COLUMN_RNGLISTS = 8 };
enum { COLUMNS_MAX = 8 };

typedef struct UnitIndex {
    uint32_t version, column_count, unit_count, slot_count;
    Cursor ids, rows, columns, offsets, sizes;
} UnitIndex;

static const char *split_file_name(Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(root, DW_AT_dwo_name, &attribute)
                                ?: dwarf_attr(root, DW_AT_GNU_dwo_name, &attribute));
}

bool die_is_skeleton(Dwarf_Die *root)
{
    return split_file_name(root) != NULL;
}

static uint64_t id_of(Dwarf_Die *root)
{
    Dwarf_Attribute attribute;
    uint64_t id = 0;
    if (dwarf_formudata(dwarf_attr(root, DW_AT_GNU_dwo_id, &attribute), &id) != 0)
        dwarf_cu_info(root->cu, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static UnitIndex read_index(Cursor in)
{
    UnitIndex index;
    index.version = cursor_u32(&in);
    index.column_count = cursor_u32(&in);
    index.unit_count = cursor_u32(&in);
    index.slot_count = cursor_u32(&in);
    uint64_t row_bytes = (uint64_t)index.column_count * sizeof(uint32_t);
    index.ids = cursor_part(&in, (uint64_t)index.slot_count * sizeof(uint64_t));
    index.rows = cursor_part(&in, (uint64_t)index.slot_count * sizeof(uint32_t));
    index.columns = cursor_part(&in, row_bytes);
    index.offsets = cursor_part(&in, index.unit_count * row_bytes);
    index.sizes = cursor_part(&in, index.unit_count * row_bytes);
    bool is_known = (index.version == 2 || index.version == 5) && index.column_count <= COLUMNS_MAX;
    return is_known && !in.failed ? index : (UnitIndex){0};
}

/* Rows count from 1, and 0 is none. Each unit is looked up once, so a scan is fast enough. */
static uint64_t find_row(const UnitIndex *index, uint64_t id)
{
    for (uint32_t slot = 0; slot < index->slot_count; slot++)
        if (cursor_element(index->ids, slot, sizeof(uint64_t)) == id)
            return cursor_element(index->rows, slot, sizeof(uint32_t));
    return 0;
}

/* Shows libdw only a unit's part of the section, and returns that part. */
static Cursor narrow(const DwarfSection *section, const UnitIndex *index, uint64_t row,
                     uint32_t kind)
{
    Cursor part = cursor_of(NULL, 0);
    if (!section->elf)
        return part;
    for (uint32_t column = 0; column < index->column_count; column++) {
        if (cursor_element(index->columns, column, sizeof(uint32_t)) != kind)
            continue;
        uint64_t cell = (row - 1) * index->column_count + column;
        Cursor rest =
            cursor_from(section->bytes, cursor_element(index->offsets, cell, sizeof(uint32_t)));
        part = cursor_part(&rest, cursor_element(index->sizes, cell, sizeof(uint32_t)));
    }
    dwarf_section_substitute(section->elf, part);
    return part;
}

static bool begin_unit(SplitUnit *unit, const DwarfFile *file, uint64_t id)
{
    const DwarfSection *sections = file->sections;
    unit->entries = sections[DEBUG_INFO].bytes;
    unit->range_lists = sections[DEBUG_RNGLISTS].bytes;
    if (sections[DEBUG_CU_INDEX].elf) {
        UnitIndex index = read_index(sections[DEBUG_CU_INDEX].bytes);
        uint64_t row = find_row(&index, id);
        if (row == 0)
            return false;
        unit->entries = narrow(&sections[DEBUG_INFO], &index, row, COLUMN_INFO);
        unit->range_lists = narrow(&sections[DEBUG_RNGLISTS], &index, row, COLUMN_RNGLISTS);
        narrow(&sections[DEBUG_ABBREV], &index, row, COLUMN_ABBREV);
        narrow(&sections[DEBUG_STR_OFFSETS], &index, row, COLUMN_STR_OFFSETS);
    }

    unit->dwarf = dwarf_begin_elf(file->file.elf, DWARF_C_READ, NULL);
    for (Dwarf_CU *next = NULL;
         dwarf_get_units(unit->dwarf, next, &next, NULL, NULL, &unit->root, NULL) == 0;)
        if (unit->root.addr && dwarf_tag(&unit->root) == DW_TAG_compile_unit &&
            id_of(&unit->root) == id)
            return true;
    dwarf_end(TAKE(unit->dwarf));
    return false;
}

typedef struct Search {
    const Finder *finder;
    uint64_t id;
    SplitUnit *unit;
    DwarfFile *found;
} Search;

/* A package is kept even without this unit, as it may have the others. */
static PRINTF(3, 4) void try_path(const Search *search, Origin origin, const char *format, ...)
{
    if (search->unit->dwarf)
        return;
    va_list arguments;
    va_start(arguments, format);
    int fd = finder_vopen(search->finder, origin, format, arguments);
    va_end(arguments);

    CLEANUP(dwarf_file_close) DwarfFile file = {0};
    if (dwarf_file_open_split(&file, fd) < 0)
        return;
    if (begin_unit(search->unit, &file, search->id) || !search->found->file.elf) {
        dwarf_file_close(search->found);
        *search->found = TAKE(file);
    }
}

static void look_for_package(const Search *search)
{
    const char *path = search->finder->path;
    try_path(search, ORIGIN_PROCESS_ROOT, "%s.dwp", path);
    if (text_ends_with(path, ".debug")) /* `perfsnap symbolize` knows only the debug file */
        try_path(search, ORIGIN_PROCESS_ROOT, "%.*s.dwp", (int)(strlen(path) - strlen(".debug")),
                 path);
    for (uint32_t i = 0; i < search->finder->debug_directory_count; i++) {
        try_path(search, ORIGIN_DEBUG_DIRECTORY + i, "%s.dwp", path + strspn(path, "/"));
        try_path(search, ORIGIN_DEBUG_DIRECTORY + i, "%s.dwp", basename(path));
    }
}

static void look_for_own_file(const Search *search, Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    const char *comp_dir = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    const char *name = split_file_name(skeleton), *program = search->finder->path;
    int folder_length = (int)(basename(program) - program);
    if (name[0] == '/')
        try_path(search, ORIGIN_PROCESS_ROOT, "%s", name);
    else if (comp_dir && comp_dir[0] == '/')
        try_path(search, ORIGIN_PROCESS_ROOT, "%s/%s", comp_dir, name);
    if (name[0] != '/' && name != basename(name))
        try_path(search, ORIGIN_PROCESS_ROOT, "%.*s%s", folder_length, program, name);
    try_path(search, ORIGIN_PROCESS_ROOT, "%.*s%s", folder_length, program, basename(name));
    for (uint32_t i = 0; i < search->finder->debug_directory_count; i++)
        try_path(search, ORIGIN_DEBUG_DIRECTORY + i, "%s", basename(name));
}

int split_unit_open(SplitUnit *out, Dwarf_Die *skeleton, const Finder *finder, Package *package)
{
    *out = (SplitUnit){0};
    Search search = {finder, id_of(skeleton), out, &package->file};
    if (!package->is_looked_for)
        look_for_package(&search);
    else if (package->file.file.elf)
        begin_unit(out, &package->file, search.id);
    package->is_looked_for = true;

    search.found = &out->own_file;
    look_for_own_file(&search, skeleton);
    return out->dwarf ? 0 : -ENOENT;
}

void split_unit_close(SplitUnit *unit)
{
    dwarf_end(unit->dwarf);
    dwarf_file_close(&unit->own_file);
    *unit = (SplitUnit){0};
}
