#include "symbolizer/dwarf/dwarf-index.h"

#include "common/base/clock.h"
#include "symbolizer/elf/debug-file.h"

/* About what libdw keeps for a unit that has been listed, and for one that has been walked. */
#define LISTED_UNIT_BYTES KIB
#define WALKED_UNIT_BYTES (16 * KIB)

/* Units are read again after this long if a file was missing, as it may have been installed. */
#define SEARCH_INTERVAL_NS (300 * NS_PER_S)

static void note_missing_file(DwarfIndex *index, FileProblem problem)
{
    index->problem = problem;
    if (index->search_due_ns == 0)
        index->search_due_ns = monotonic_ns() + SEARCH_INTERVAL_NS;
}

static int open_alt(DwarfIndex *index, const Finder *finder, const ElfFile *file)
{
    CLEANUP(elf_file_close) ElfFile alt = {0};
    TRY(debug_file_find_alt(finder, file, &alt));
    TRY(dwarf_file_open(&index->alt, &alt));
    dwarf_setalt(index->file.dwarf, index->alt.dwarf);
    return 0;
}

static bool open_libdw(DwarfIndex *index, const Finder *finder, const ElfFile *file)
{
    index->libdw_used_ns = monotonic_ns();
    if (index->file.dwarf)
        return true;
    int r = dwarf_file_open(&index->file, file);
    if (r < 0) {
        index->problem = r == -EFBIG || r == -ENOMEM ? PROBLEM_DWARF_TOO_LARGE
                         : r == -ENOTSUP             ? PROBLEM_UNKNOWN_COMPRESSION
                                                     : PROBLEM_DAMAGED_DWARF;
        dwarf_file_close(&index->file);
        index->is_unreadable = true;
        return false;
    }
    if (elf_file_find_section(file, ".gnu_debugaltlink", NULL) && open_alt(index, finder, file) < 0)
        note_missing_file(index, PROBLEM_NO_ALT_FILE);
    index->code = elf_file_code_range(file);
    index->libdw_bytes = index->file.inflated_bytes + index->alt.inflated_bytes +
                         index->offsets.count * LISTED_UNIT_BYTES;
    return true;
}

static int list_from_aranges(DwarfIndex *index)
{
    Dwarf_Aranges *table;
    size_t count;
    if (dwarf_getaranges(index->file.dwarf, &table, &count) != 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset) != 0 ||
            !range_has(index->code, start))
            continue;
        if (index->offsets.count == 0 || index->offsets.items[index->offsets.count - 1] != offset)
            TRY(VEC_PUSH(&index->offsets, offset));
        TRY(spans_add(&index->ranges, start, start + size, (uint32_t)index->offsets.count - 1));
    }
    return 0;
}

/* clang writes no .debug_aranges, and its objects may be linked with gcc's. */
static int list_remaining_units(DwarfIndex *index)
{
    CLEANUP(map_deinit) Map listed = {0};
    VEC_FOREACH (offset, &index->offsets)
        TRY(map_put(&listed, *offset, offset));

    Dwarf_Die root;
    int end;
    for (Dwarf_CU *unit = NULL;
         (end = dwarf_get_units(index->file.dwarf, unit, &unit, NULL, NULL, &root, NULL)) == 0;) {
        uint64_t offset = dwarf_dieoffset(&root);
        if (!root.addr || map_get(&listed, offset))
            continue;
        TRY(VEC_PUSH(&index->offsets, offset));
        uint32_t position = (uint32_t)index->offsets.count - 1;
        if (dwarf_tag(&root) == DW_TAG_invalid ||
            TRY(die_add_ranges(&root, index->code, position, &index->ranges)))
            index->problem = PROBLEM_DAMAGED_DWARF;
    }
    if (end < 0)
        index->problem = PROBLEM_DAMAGED_DWARF;
    return 0;
}

static int list_more(DwarfIndex *index)
{
    size_t count = index->offsets.count;
    int r =
        index->listed++ == LISTED_NOTHING ? list_from_aranges(index) : list_remaining_units(index);
    index->libdw_bytes += (index->offsets.count - count) * LISTED_UNIT_BYTES;
    if (r == 0)
        r = spans_flatten(&index->ranges);
    index->is_unreadable = r < 0;
    return r;
}

static int read_unit(DwarfIndex *index, const Finder *finder, uint64_t offset, const Unit **out)
{
    Dwarf_Die root;
    if (!dwarf_offdie(index->file.dwarf, offset, &root)) {
        index->problem = PROBLEM_DAMAGED_DWARF;
        return 0;
    }
    CLEANUP(split_unit_close) SplitUnit split = {0};
    size_t package_bytes = index->package.file.inflated_bytes;
    if (die_is_skeleton(&root) && split_unit_open(&split, &root, finder, &index->package) < 0)
        note_missing_file(index, PROBLEM_NO_SPLIT_DWARF);
    index->libdw_bytes += index->package.file.inflated_bytes - package_bytes;

    Unit *unit;
    UnitSource source = {&index->file, &index->alt, split.dwarf ? &split : NULL, index->code,
                         &index->strings};
    TRY(unit_read(&unit, &source, &root));
    if (map_put(&index->units, offset, unit) < 0) {
        unit_free(unit);
        return -ENOMEM;
    }
    /* What lies in a missing alternate file looks like damage too. */
    if (unit->is_damaged && index->problem == PROBLEM_NONE)
        index->problem = PROBLEM_DAMAGED_DWARF;
    index->unit_bytes += unit_bytes(unit);
    index->libdw_bytes += WALKED_UNIT_BYTES;
    *out = unit;
    return 0;
}

/* The strings stay, as the caller may hold some. */
static void forget_units(DwarfIndex *index)
{
    dwarf_index_close_libdw(index);
    MAP_FOREACH (Unit, unit, &index->units)
        unit_free(unit);
    map_deinit(&index->units);
    index->unit_bytes = 0;
    index->search_due_ns = 0;
    if (index->problem == PROBLEM_NO_ALT_FILE || index->problem == PROBLEM_NO_SPLIT_DWARF)
        index->problem = PROBLEM_NONE;
}

int dwarf_index_find_unit(DwarfIndex *index, const Finder *finder, const ElfFile *file,
                          uint64_t elf_address, const Unit **out)
{
    *out = NULL;
    if (index->is_unreadable)
        return 0;
    if (index->search_due_ns != 0 && monotonic_ns() >= index->search_due_ns)
        forget_units(index);
    const Span *range;
    while (!(range = spans_find(&index->ranges, elf_address))) {
        if (index->listed == LISTED_ALL || !open_libdw(index, finder, file))
            return 0;
        TRY(list_more(index));
    }
    uint64_t offset = index->offsets.items[range->value];
    *out = map_get(&index->units, offset);
    return *out || !open_libdw(index, finder, file) ? 0 : read_unit(index, finder, offset, out);
}

void dwarf_index_close_libdw(DwarfIndex *index)
{
    dwarf_file_close(&index->file);
    dwarf_file_close(&index->alt);
    dwarf_file_close(&index->package.file);
    index->package.is_looked_for = false;
    index->libdw_bytes = 0;
}

void dwarf_index_deinit(DwarfIndex *index)
{
    forget_units(index);
    VEC_DEINIT(&index->ranges);
    VEC_DEINIT(&index->offsets);
    strings_deinit(&index->strings);
    *index = (DwarfIndex){0};
}

size_t dwarf_index_bytes(const DwarfIndex *index)
{
    return VEC_BYTES(&index->ranges) + VEC_BYTES(&index->offsets) + index->unit_bytes +
           strings_bytes(&index->strings);
}
