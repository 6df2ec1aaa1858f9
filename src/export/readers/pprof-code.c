#include "export/readers/pprof-code.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/profile/demangle.h"

void pprof_code_deinit(PprofCode *code)
{
    pprof_pruning_deinit(&code->pruning);
    VEC_DEINIT(&code->mappings);
    VEC_DEINIT(&code->functions);
    VEC_DEINIT(&code->locations);
    map_deinit(&code->mapping_ids);
    map_deinit(&code->function_ids);
    map_deinit(&code->location_ids);
    VEC_DEINIT(&code->frames);
}

/* Notes the id of the item that is about to be appended to a list of `count`. */
static int note_id(const PprofCode *code, Map *ids, const char *what, uint64_t id, size_t count)
{
    if (id == 0 || map_get(ids, id))
        return ERROR(code->builder->error, -EBADMSG, "a %s has the id %" PRIu64 ", which is %s",
                     what, id, id == 0 ? "reserved" : "taken");
    TRY(builder_check_size(code->builder));
    return map_put(ids, id, (void *)(count + 1)); // NOLINT(performance-no-int-to-ptr)
}

static int find_id(const PprofCode *code, const Map *ids, const char *what, uint64_t id)
{
    uintptr_t known = (uintptr_t)map_get(ids, id);
    return known ? (int)known - 1
                 : ERROR(code->builder->error, -EBADMSG, "it lacks %s %" PRIu64, what, id);
}

/* Any other name in brackets would be taken for one of the kernel's modules. */
static const char *module_name(const char *path)
{
    if (text_after(path, "[kernel.kallsyms]"))
        return MODULE_KERNEL;
    bool is_anonymous = text_after(path, "[anon") || text_equal(path, "[heap]") ||
                        text_equal(path, "[stack]") || text_equal(path, "[vsyscall]");
    return *path && !is_anonymous ? path : NAME_UNKNOWN;
}

static int add_mapping(void *context, const void *message)
{
    PprofCode *code = context;
    const Pprof__Mapping *given = message;
    const char *path, *build_id;
    TRY(pprof_file_text(code->file, given->file, &path));
    TRY(pprof_file_text(code->file, given->build_id, &build_id));
    TRY(note_id(code, &code->mapping_ids, "mapping", given->id, code->mappings.count));
    PprofMapping mapping = {.start = given->start, .offset = given->offset};
    mapping.module =
        TRY(catalog_add_module(&code->builder->profile->catalog, module_name(path), build_id));
    return VEC_PUSH(&code->mappings, mapping);
}

/* 0 stands for one that is not known. */
static uint32_t line_number(int64_t given)
{
    return given > 0 && given <= INT32_MAX ? (uint32_t)given : 0;
}

static int add_function(void *context, const void *message)
{
    PprofCode *code = context;
    Profile *profile = code->builder->profile;
    const Pprof__Function *given = message;
    const char *name, *system_name, *file;
    TRY(pprof_file_text(code->file, given->name, &name));
    TRY(pprof_file_text(code->file, given->system_name, &system_name));
    TRY(pprof_file_text(code->file, given->file, &file));
    TRY(note_id(code, &code->function_ids, "function", given->id, code->functions.count));

    CLEANUP(buffer_deinit) Buffer demangled = {0};
    demangle(*name ? name : system_name, &demangled);
    TRY(buffer_status(&demangled));
    TRY(pprof_file_count_text(code->file, demangled.size));
    const char *shown = buffer_text(&demangled), *linkage_name = *system_name ? system_name : name;

    PprofFunction function = {.is_dropped = TRY(pprof_pruning_drops(&code->pruning, shown))};
    Symbol *symbol = &function.symbol;
    symbol->name = TRY(profile_add_text(profile, shown));
    if (!text_equal(shown, linkage_name))
        symbol->linkage_name = TRY(profile_add_text(profile, linkage_name));
    symbol->file = TRY(profile_add_text(profile, file));
    symbol->line = line_number(given->start_line);
    return VEC_PUSH(&code->functions, function);
}

/* Returns the position of a line's function, and fills `out` with both. */
static int read_line(PprofCode *code, const Pprof__Line *line, Inlined *out)
{
    int position = TRY(find_id(code, &code->function_ids, "function", line->function_id));
    const Symbol *symbol = &code->functions.items[position].symbol;
    *out = (Inlined){symbol->name, symbol->file, line_number(line->line)};
    return position;
}

/* Returns how many of a location's innermost lines are dropped. */
static int count_dropped_lines(PprofCode *code, const Pprof__Location *given)
{
    int count = 0;
    for (size_t i = 0; i < given->n_lines; i++) {
        int function = TRY(read_line(code, given->lines[i], &(Inlined){0}));
        count = code->functions.items[function].is_dropped ? (int)i + 1 : count;
    }
    return count;
}

/* Our own export calls code without a name `[libz.so.1]`; see frame_append_name(). */
static bool stands_for_module(const char *name, const char *module)
{
    const char *rest = *name == '[' ? text_after(name + 1, module) : NULL;
    return !*name || text_equal(name, NAME_UNKNOWN) || (rest && text_equal(rest, "]")) ||
           (*name == '[' && text_equal(name, module));
}

static int add_unnamed_location(Catalog *catalog, const PprofMapping *mapping, uint64_t address)
{
    if (address >= mapping->start)
        address += mapping->offset - mapping->start;
    return catalog_add_unknown_location(catalog, mapping->module, address);
}

/* Returns the catalog's location for the lines from `first` on. The last is the function itself. */
static int add_lines(PprofCode *code, const Pprof__Location *given, size_t first,
                     const PprofMapping *mapping)
{
    Catalog *catalog = &code->builder->profile->catalog;
    if (given->n_lines == 0)
        return add_unnamed_location(catalog, mapping, given->address);
    Inlined own, inlined[INLINED_MAX];
    int function = TRY(read_line(code, given->lines[given->n_lines - 1], &own));
    Symbol symbol = code->functions.items[function].symbol;
    const char *name = catalog_text(catalog, symbol.name);
    const char *module =
        basename(catalog_text(catalog, catalog->modules.items[mapping->module].name));
    if (given->n_lines == 1 && stands_for_module(name, module))
        return add_unnamed_location(catalog, mapping, given->address);

    const char *address = text_after(name, module);
    symbol.resolved = *name && !(address && text_after(address, "+0x"));
    symbol.module = mapping->module;
    Location location = {.line = own.line, .offset = given->address};
    location.symbol = TRY(catalog_add_symbol(catalog, &symbol));
    for (size_t i = first; i + 1 < given->n_lines && location.inlined_count < INLINED_MAX; i++)
        TRY(read_line(code, given->lines[i], &inlined[location.inlined_count++]));
    return catalog_add_location(catalog, &location, inlined);
}

static int add_location(void *context, const void *message)
{
    PprofCode *code = context;
    const Pprof__Location *given = message;
    TRY(pprof_file_count_parts(code->file, given->n_lines));
    TRY(note_id(code, &code->location_ids, "location", given->id, code->locations.count));
    uintptr_t known = (uintptr_t)map_get(&code->mapping_ids, given->mapping_id);
    PprofMapping mapping = known ? code->mappings.items[known - 1] : (PprofMapping){0};
    if (!known)
        mapping.module =
            TRY(catalog_add_module(&code->builder->profile->catalog, NAME_UNKNOWN, ""));

    size_t dropped = TRY(count_dropped_lines(code, given));
    PprofLocation location = {.dropped = dropped == 0               ? DROPPED_NOTHING
                                         : dropped < given->n_lines ? DROPPED_CALLEES
                                                                    : DROPPED_WITH_CALLEES};
    location.position =
        TRY(add_lines(code, given, location.dropped == DROPPED_CALLEES ? dropped : 0, &mapping));
    return VEC_PUSH(&code->locations, location);
}

int pprof_code_read(PprofCode *code)
{
    const PprofFile *file = code->file;
    TRY(pprof_pruning_init(&code->pruning, code->file));
    TRY(pprof_file_each(file, PPROF_MAPPING, &pprof__mapping__descriptor, add_mapping, code));
    TRY(pprof_file_each(file, PPROF_FUNCTION, &pprof__function__descriptor, add_function, code));
    return pprof_file_each(file, PPROF_LOCATION, &pprof__location__descriptor, add_location, code);
}

/* As in pprof, nothing is dropped above the outermost frame that stays. */
int pprof_code_add_stack(PprofCode *code, const Pprof__Sample *sample, bool truncated)
{
    size_t depth = sample->n_location_ids;
    TRY(VEC_EXTEND(&code->frames, depth + 1));
    size_t first = depth;
    for (bool has_kept = false; first > 0;) {
        uint64_t id = sample->location_ids[first - 1];
        int position = TRY(find_id(code, &code->location_ids, "location", id));
        const PprofLocation *location = &code->locations.items[position];
        if (has_kept && location->dropped == DROPPED_WITH_CALLEES)
            break;
        code->frames.items[--first] = location->position;
        if (has_kept && location->dropped == DROPPED_CALLEES)
            break;
        has_kept |= location->dropped == DROPPED_NOTHING;
    }
    return builder_add_stack(code->builder, &code->frames.items[first], depth - first, truncated);
}
