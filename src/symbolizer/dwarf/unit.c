#include "symbolizer/dwarf/unit.h"

#include <dwarf.h>

#include "common/base/map.h"
#include "symbolizer/dwarf/split-ranges.h"

enum { DEPTH_MAX = 512 }; /* bounds our stack; deeper scopes are left out */

/* Scopes and their ranges take about the room of their entries, and as much again to be sorted. */
enum { HEAP_PER_ENTRY_BYTE = 2 };

typedef struct Walk {
    const UnitSource *source;
    Unit *unit;
    LineFiles files;
    Dwarf_CU *own_unit;
    SplitRanges split_ranges;
    bool is_c;         /* in C, types and declarations hold no functions */
    Map origin_names;  /* a StringId plus one, by the address of a function's entry */
    Map foreign_files; /* LineFiles, by the address of another unit */
} Walk;

DEFINE_CLEANUP(Unit, unit_free)

static void walk_deinit(Walk *walk)
{
    MAP_FOREACH (LineFiles, files, &walk->foreign_files) {
        line_files_deinit(files);
        free(files);
    }
    map_deinit(&walk->foreign_files);
    map_deinit(&walk->origin_names);
    line_files_deinit(&walk->files);
}

static uint64_t number_of(Dwarf_Attribute *attribute, uint64_t otherwise)
{
    Dwarf_Word number;
    return dwarf_formudata(attribute, &number) == 0 ? number : otherwise;
}

UnitLines unit_find_lines(Dwarf_Die *root)
{
    Dwarf_Attribute table, directory;
    return (UnitLines){number_of(dwarf_attr(root, DW_AT_stmt_list, &table), NO_LINE_TABLE),
                       dwarf_formstring(dwarf_attr(root, DW_AT_comp_dir, &directory))};
}

size_t unit_estimate(const DwarfFile *file, Dwarf_Die *root)
{
    Dwarf_Off start = dwarf_dieoffset(root) - dwarf_cuoffset(root), end;
    if (dwarf_nextcu(file->dwarf, start, &end, NULL, NULL, NULL, NULL) != 0)
        end = start;
    size_t entry_bytes = MIN(end - start, file->sections[DEBUG_INFO].bytes.left);
    return entry_bytes * HEAP_PER_ENTRY_BYTE +
           line_table_estimate(file, unit_find_lines(root).offset);
}

static int read_files(const UnitSource *source, Dwarf_Die *root, LineFiles *out)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(root->cu);
    const DwarfFile *file = dwarf == source->file->dwarf ? source->file : source->alt;
    if (dwarf != file->dwarf)
        return 0;
    UnitLines lines = unit_find_lines(root);
    return line_files_read(out, file, source->alt, lines.offset, lines.comp_dir);
}

/* After link-time optimization or dwz, an attribute may number the files of another unit. */
static int file_of(Walk *walk, Dwarf_Attribute *attribute)
{
    if (!attribute)
        return 0;
    uint64_t key = (uintptr_t)attribute->cu;
    LineFiles *files =
        attribute->cu == walk->own_unit ? &walk->files : map_get(&walk->foreign_files, key);
    if (!files) {
        AUTO_FREE LineFiles *added = calloc(1, sizeof(*added));
        TRY(added ? map_put(&walk->foreign_files, key, added) : -ENOMEM);
        files = TAKE(added);
        Dwarf_Die root;
        if (dwarf_cu_die(attribute->cu, &root, NULL, NULL, NULL, NULL, NULL, NULL))
            TRY(read_files(walk->source, &root, files));
    }
    return line_files_path(files, number_of(attribute, UINT64_MAX), walk->source->strings);
}

/* In C, a linkage name is only an assembler alias, such as glibc's `__GI_strlen`. */
static int read_name(const Walk *walk, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Attribute *found = NULL;
    if (!walk->is_c)
        found = dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute)
                    ?: dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute);
    found = found ?: dwarf_attr_integrate(die, DW_AT_name, &attribute);
    const char *name = dwarf_formstring(found);
    walk->unit->is_damaged |= found && !name;
    return strings_add(walk->source->strings, name);
}

static int read_inlined_name(Walk *walk, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
        return read_name(walk, die);
    uintptr_t known = (uintptr_t)map_get(&walk->origin_names, (uintptr_t)origin.addr);
    if (known == 0) {
        known = (uintptr_t)TRY(read_name(walk, &origin)) + 1;
        TRY(map_put(&walk->origin_names, (uintptr_t)origin.addr, (void *)known));
    }
    return (int)known - 1;
}

int die_add_ranges(Dwarf_Die *die, AddressRange code, uint32_t value, Spans *out)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0)
        if (range_has(code, start))
            TRY(spans_add(out, start, end, value));
    return next < 0;
}

/* Returns the scope's position plus one, or 0 if it has no code. */
static int add_scope(Walk *walk, Dwarf_Die *die, uint32_t parent)
{
    Unit *unit = walk->unit;
    size_t range_count = unit->innermost.count;
    uint32_t position = (uint32_t)unit->scopes.count;
    if (walk->source->split)
        TRY(split_ranges_add(&walk->split_ranges, die, position, &unit->innermost));
    else if (TRY(die_add_ranges(die, walk->source->code, position, &unit->innermost)))
        unit->is_damaged = true;
    if (unit->innermost.count == range_count)
        return 0;

    Scope scope = {.parent = parent};
    Dwarf_Attribute attribute;
    if (parent) {
        scope.name = TRY(read_inlined_name(walk, die));
        scope.file = TRY(file_of(walk, dwarf_attr(die, DW_AT_call_file, &attribute)));
        scope.line = (uint32_t)number_of(dwarf_attr(die, DW_AT_call_line, &attribute), 0);
    } else {
        scope.name = TRY(read_name(walk, die));
        scope.file = TRY(file_of(walk, dwarf_attr_integrate(die, DW_AT_decl_file, &attribute)));
        scope.line = (uint32_t)number_of(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), 0);
    }
    TRY(VEC_PUSH(&unit->scopes, scope));
    return (int)unit->scopes.count;
}

static int walk_children(Walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth);

static int walk_die(Walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        scope = TRY(add_scope(walk, die, 0));
        return scope || !walk->is_c ? walk_children(walk, die, scope, depth) : 0;
    case DW_TAG_inlined_subroutine:
        if (scope == 0)
            return 0;
        return walk_children(walk, die, (uint32_t)TRY(add_scope(walk, die, scope)) ?: scope, depth);
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
        return walk_children(walk, die, scope, depth);
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return walk->is_c ? 0 : walk_children(walk, die, 0, depth);
    default:
        return 0;
    }
}

static int walk_children(Walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
    Dwarf_Die child;
    int end = depth < DEPTH_MAX ? dwarf_child(die, &child) : 1;
    for (; end == 0; end = dwarf_siblingof(&child, &child))
        TRY(walk_die(walk, &child, scope, depth + 1));
    walk->unit->is_damaged |= end < 0;
    return 0;
}

static int read_lines(Unit *unit, const UnitSource *source, UnitLines lines, LineFiles *out_files)
{
    TRY(line_files_read(out_files, source->file, source->alt, lines.offset, lines.comp_dir));
    TRY(line_table_read(&unit->lines, source->file, lines.offset, source->code));
    VEC_FOREACH (row, &unit->lines.rows)
        row->file = TRY(line_files_path(out_files, row->file, source->strings));
    unit->is_damaged = unit->lines.is_damaged || out_files->is_damaged;
    return 0;
}

int unit_read_lines(Unit **out, const UnitSource *source, UnitLines lines)
{
    CLEANUP(unit_freep) Unit *unit = TRY_ALLOC(calloc(1, sizeof(*unit)));
    CLEANUP(line_files_deinit) LineFiles files = {0};
    TRY(read_lines(unit, source, lines, &files));
    *out = TAKE(unit);
    return 0;
}

int unit_read(Unit **out, const UnitSource *source, Dwarf_Die *root)
{
    CLEANUP(unit_freep) Unit *unit = TRY_ALLOC(calloc(1, sizeof(*unit)));
    Dwarf_Die scopes = source->split ? source->split->root : *root;
    Dwarf_Attribute attribute;
    uint64_t language = number_of(dwarf_attr(&scopes, DW_AT_language, &attribute), 0);
    CLEANUP(walk_deinit)
    Walk walk = {
        .source = source,
        .unit = unit,
        .own_unit = scopes.cu,
        .is_c = language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11,
    };
    if (source->split)
        walk.split_ranges = split_ranges_of(source->split, source->file, root, source->code);

    TRY(read_lines(unit, source, unit_find_lines(root), &walk.files));
    TRY(walk_children(&walk, &scopes, 0, 0));
    TRY(spans_flatten(&unit->innermost));
    VEC_SHRINK(&unit->scopes);
    *out = TAKE(unit);
    return 0;
}

void unit_free(Unit *unit)
{
    line_table_deinit(&unit->lines);
    VEC_DEINIT(&unit->scopes);
    VEC_DEINIT(&unit->innermost);
    free(unit);
}

size_t unit_bytes(const Unit *unit)
{
    return sizeof(*unit) + line_table_bytes(&unit->lines) + VEC_BYTES(&unit->scopes) +
           VEC_BYTES(&unit->innermost);
}

static const Scope *find_scope(const Unit *unit, uint64_t elf_address)
{
    const Span *span = spans_find(&unit->innermost, elf_address);
    return span ? &unit->scopes.items[span->value] : NULL;
}

static SourceFrame find_row(const Unit *unit, const Strings *strings, uint64_t elf_address)
{
    const LineRow *row = line_table_find(&unit->lines, elf_address);
    return (SourceFrame){"", strings_get(strings, row ? row->file : 0), row ? row->line : 0};
}

void unit_find_chain(const Unit *unit, const Strings *strings, uint64_t elf_address,
                     SourceChain *out)
{
    SourceFrame frame = find_row(unit, strings, elf_address);
    for (const Scope *scope = find_scope(unit, elf_address); scope && scope->parent;
         scope = &unit->scopes.items[scope->parent - 1]) {
        frame.name = strings_get(strings, scope->name);
        source_chain_add(out, frame);
        frame = (SourceFrame){"", strings_get(strings, scope->file), scope->line};
    }
    source_chain_add(out, frame);
}

SourceFrame unit_find_definition(const Unit *unit, const Strings *strings, uint64_t elf_address)
{
    const Scope *scope = find_scope(unit, elf_address);
    while (scope && scope->parent)
        scope = &unit->scopes.items[scope->parent - 1];
    SourceFrame frame = scope && scope->file
                            ? (SourceFrame){"", strings_get(strings, scope->file), scope->line}
                            : find_row(unit, strings, elf_address);
    frame.name = strings_get(strings, scope ? scope->name : 0);
    return frame;
}
