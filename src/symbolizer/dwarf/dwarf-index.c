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

/* Memory */

static size_t max_bytes(const Finder *finder)
{
    return finder->memory.dwarf_max_bytes ?: DWARF_MAX_BYTES;
}

static void make_room(const Finder *finder, size_t bytes)
{
    if (finder->memory.make_room)
        finder->memory.make_room(finder->memory.context, bytes);
}

/* The strings stay, as the caller may hold some. */
static void free_units(DwarfIndex *index)
{
    MAP_FOREACH (Unit, unit, &index->units)
        unit_free(unit);
    map_deinit(&index->units);
    index->unit_bytes = 0;
}

/* Makes room for a unit, at the cost of the file's other units if need be. False if it cannot. */
static bool reserve_unit(DwarfIndex *index, const Finder *finder, size_t bytes)
{
    size_t total_bytes = dwarf_index_bytes(index) + index->libdw_bytes + bytes;
    if (total_bytes - index->unit_bytes > max_bytes(finder))
        return false;
    if (total_bytes > max_bytes(finder))
        free_units(index);
    make_room(finder, bytes);
    return true;
}

/* Opening */

static int open_file(DwarfIndex *index, const Finder *finder, const ElfFile *file, DwarfUse use,
                     DwarfFile *out)
{
    size_t bytes = dwarf_file_estimate(file, use);
    if (index->file.inflated_bytes + bytes > dwarf_sections_max_bytes(max_bytes(finder)))
        return -EFBIG;
    make_room(finder, bytes);
    TRY(dwarf_file_open(out, file, use, out == &index->file ? index->known_sections : NULL));
    index->libdw_bytes += out->inflated_bytes;
    return 0;
}

static int open_alt(DwarfIndex *index, const Finder *finder, const ElfFile *file)
{
    CLEANUP(elf_file_close) ElfFile alt = {0};
    int r = debug_file_find_alt(finder, file, &alt);
    if (r >= 0)
        r = open_file(index, finder, &alt, DWARF_FOR_NAMES, &index->alt);
    if (r >= 0)
        dwarf_setalt(index->file.dwarf, index->alt.dwarf);
    else if (r == -EFBIG)
        index->problem = PROBLEM_LINES_ONLY;
    else
        note_missing_file(index, PROBLEM_NO_ALT_FILE);
    return r == -ENOMEM ? r : 0;
}

static int open_in_most_detail(DwarfIndex *index, const Finder *finder, const ElfFile *file)
{
    int r = open_file(index, finder, file, DWARF_FOR_NAMES, &index->file);
    index->has_lines_only = r == -EFBIG;
    if (index->has_lines_only) {
        index->problem = PROBLEM_LINES_ONLY;
        return open_file(index, finder, file, DWARF_FOR_LINES, &index->file);
    }
    TRY(r);
    index->libdw_bytes += index->offsets.count * LISTED_UNIT_BYTES;
    return elf_file_find_section(file, ".gnu_debugaltlink", NULL) ? open_alt(index, finder, file)
                                                                  : 0;
}

/* Returns 1 if it is open, 0 if it is unreadable, or -ENOMEM. */
static int open_libdw(DwarfIndex *index, const Finder *finder, const ElfFile *file)
{
    index->libdw_used_ns = monotonic_ns();
    if (index->file.dwarf)
        return 1;
    index->code = elf_file_code_range(file);
    int r = open_in_most_detail(index, finder, file);
    if (r == 0 || r == -ENOMEM)
        return r ?: 1;
    index->problem = r == -EFBIG     ? PROBLEM_DWARF_TOO_LARGE
                     : r == -ENOTSUP ? PROBLEM_UNKNOWN_COMPRESSION
                                     : PROBLEM_DAMAGED_DWARF;
    dwarf_index_close_libdw(index);
    index->is_unreadable = true;
    return 0;
}

/* Listing the units */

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

static int list_line_table(DwarfIndex *index, const Finder *finder, uint64_t offset)
{
    if (!reserve_unit(index, finder, line_table_estimate(&index->file, offset))) {
        index->problem = PROBLEM_DWARF_TOO_LARGE;
        return 0;
    }
    CLEANUP(line_table_deinit) LineTable table = {0};
    TRY(line_table_read(&table, &index->file, offset, index->code));
    VEC_FOREACH (sequence, &table.sequences)
        TRY(spans_add(&index->ranges, sequence->start, span_end(sequence),
                      (uint32_t)index->offsets.count));
    return table.sequences.count > 0 ? VEC_PUSH(&index->offsets, offset) : 0;
}

/* Without .debug_info, only running each line table tells which code it covers. */
static int list_line_tables(DwarfIndex *index, const Finder *finder)
{
    index->listed = LISTED_ALL;
    for (uint64_t offset = 0, size; (size = line_table_size(&index->file, offset)); offset += size)
        TRY(list_line_table(index, finder, offset));
    return 0;
}

static int list_units(DwarfIndex *index)
{
    size_t count = index->offsets.count;
    TRY(index->listed++ == LISTED_NOTHING ? list_from_aranges(index) : list_remaining_units(index));
    index->libdw_bytes += (index->offsets.count - count) * LISTED_UNIT_BYTES;
    return 0;
}

static int list_more(DwarfIndex *index, const Finder *finder)
{
    int r = index->has_lines_only ? list_line_tables(index, finder) : list_units(index);
    if (r == 0)
        r = spans_flatten(&index->ranges);
    index->is_unreadable = r < 0;
    return r;
}

/* Reading a unit */

static UnitSource source_of(DwarfIndex *index)
{
    return (UnitSource){&index->file, &index->alt, NULL, index->code, &index->strings};
}

static int read_lines(DwarfIndex *index, const Finder *finder, UnitLines lines, Unit **out)
{
    if (!reserve_unit(index, finder, line_table_estimate(&index->file, lines.offset))) {
        index->problem = PROBLEM_DWARF_TOO_LARGE;
        lines.offset = NO_LINE_TABLE;
    }
    UnitSource source = source_of(index);
    return unit_read_lines(out, &source, lines);
}

static int read_entries(DwarfIndex *index, const Finder *finder, Dwarf_Die *root, Unit **out)
{
    if (!reserve_unit(index, finder, unit_estimate(&index->file, root))) {
        index->problem = PROBLEM_LINES_ONLY;
        return read_lines(index, finder, unit_find_lines(root), out);
    }
    CLEANUP(split_unit_close) SplitUnit split = {0};
    size_t package_bytes = index->package.file.inflated_bytes;
    if (die_is_skeleton(root) && split_unit_open(&split, root, finder, &index->package) < 0)
        note_missing_file(index, PROBLEM_NO_SPLIT_DWARF);
    index->libdw_bytes += index->package.file.inflated_bytes - package_bytes + WALKED_UNIT_BYTES;

    UnitSource source = source_of(index);
    source.split = split.dwarf ? &split : NULL;
    return unit_read(out, &source, root);
}

static int read_unit(DwarfIndex *index, const Finder *finder, uint64_t offset, const Unit **out)
{
    Dwarf_Die root;
    if (!index->has_lines_only && !dwarf_offdie(index->file.dwarf, offset, &root)) {
        index->problem = PROBLEM_DAMAGED_DWARF;
        return 0;
    }
    Unit *unit;
    TRY(index->has_lines_only ? read_lines(index, finder, (UnitLines){.offset = offset}, &unit)
                              : read_entries(index, finder, &root, &unit));
    if (map_put(&index->units, offset, unit) < 0) {
        unit_free(unit);
        return -ENOMEM;
    }
    /* What lies in a missing alternate file looks like damage too. */
    if (unit->is_damaged && index->problem == PROBLEM_NONE)
        index->problem = PROBLEM_DAMAGED_DWARF;
    index->unit_bytes += unit_bytes(unit);
    *out = unit;
    return 0;
}

static void forget_units(DwarfIndex *index)
{
    dwarf_index_close_libdw(index);
    free_units(index);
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
        if (index->listed == LISTED_ALL || !TRY(open_libdw(index, finder, file)))
            return 0;
        TRY(list_more(index, finder));
    }
    uint64_t offset = index->offsets.items[range->value];
    *out = map_get(&index->units, offset);
    if (*out || !TRY(open_libdw(index, finder, file)))
        return 0;
    return read_unit(index, finder, offset, out);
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
