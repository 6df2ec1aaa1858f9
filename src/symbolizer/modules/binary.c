#include "symbolizer/modules/binary.h"

#include "common/base/clock.h"
#include "symbolizer/cfi/cfi.h"
#include "symbolizer/dwarf/dwarf-index.h"
#include "symbolizer/elf/debug-file.h"
#include "symbolizer/elf/frame-bounds.h"
#include "symbolizer/elf/go-table.h"
#include "symbolizer/elf/plt.h"
#include "symbolizer/elf/section-headers.h"
#include "symbolizer/elf/symbol-table.h"
#include "symbolizer/modules/interner.h"

#define RULE_BYTES 512 /* about what libdw keeps for each function that it has looked up */

/* A debug package may have been installed. It always brings names, and seldom rules. */
#define SEARCH_FOR_NAMES_INTERVAL_NS (60 * NS_PER_S)
#define SEARCH_FOR_RULES_INTERVAL_NS (300 * NS_PER_S)

/* The files that may hold symbols, best first. */
typedef enum FileRole { ROLE_DEBUG, ROLE_MAIN, ROLE_EMBEDDED, ROLE_COUNT } FileRole;

struct Binary {
    const Finder *finder;
    SharedTables *shared; /* or NULL */
    bool dwarf_disabled;

    /* binary_close() frees these. */
    ElfFile files[ROLE_COUNT];
    uint64_t debug_search_due_ns;
    bool has_dwarf[ROLE_COUNT];
    bool debug_file_has_frames;
    AddressRange stubs;
    Plt plt;
    FrameBounds frame_bounds;
    GoTable go;
    Cfi *cfi;
    size_t rule_count;
    uint64_t cfi_used_ns;

    /* These are kept until the debug file changes. */
    TablesUser users[ROLE_COUNT];
    bool has_damaged_debug_file;

    RuleCache rules;
    bool has_damaged_eh_frame; /* at an address that was named */
};

int binary_new(Binary **out, const Finder *finder)
{
    Binary *binary = TRY_ALLOC(calloc(1, sizeof(*binary)));
    binary->finder = finder;
    *out = binary;
    return 0;
}

void binary_share_tables(Binary *binary, SharedTables *shared)
{
    binary->shared = shared;
}

static FileRole dwarf_role(const Binary *binary)
{
    return binary->has_dwarf[ROLE_MAIN] ? ROLE_MAIN : ROLE_DEBUG;
}

static const DwarfIndex *dwarf_of(const Binary *binary)
{
    static const DwarfIndex none;
    const FileTables *tables = binary->users[dwarf_role(binary)].tables;
    return tables ? &tables->dwarf : &none;
}

static void close_cfi(Binary *binary)
{
    cfi_free(TAKE(binary->cfi));
    binary->rule_count = 0;
}

void binary_close_libdw(Binary *binary)
{
    close_cfi(binary);
    file_tables_close_libdw(&binary->users[dwarf_role(binary)]);
}

void binary_close(Binary *binary)
{
    close_cfi(binary);
    plt_deinit(&binary->plt);
    frame_bounds_deinit(&binary->frame_bounds);
    for (FileRole role = 0; role < ROLE_COUNT; role++) {
        file_tables_close(&binary->users[role]);
        elf_file_close(&binary->files[role]);
    }
    binary->debug_search_due_ns = 0;
}

void binary_free(Binary *binary)
{
    binary_close(binary);
    for (FileRole role = 0; role < ROLE_COUNT; role++)
        file_tables_leave(&binary->users[role]);
    rule_cache_deinit(&binary->rules);
    free(binary);
}

static AddressRange find_stubs(const ElfFile *file)
{
    AddressRange range = {.start = UINT64_MAX};
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf_file_next_section(file, &section, &header);)
        if (plt_is_section(file, &header))
            range = (AddressRange){MIN(range.start, header.sh_addr),
                                   MAX(range.end, header.sh_addr + header.sh_size)};
    return range;
}

int binary_open(Binary *binary)
{
    const DwarfIndex *dwarf = dwarf_of(binary);
    if (elf_file_has_changed(&dwarf->alt.file) || elf_file_has_changed(&dwarf->package.file.file))
        binary_close_libdw(binary);
    if (elf_file_has_changed(&binary->files[ROLE_DEBUG]))
        binary_close(binary);
    ElfFile *file = &binary->files[ROLE_MAIN];
    if (file->elf)
        return 0;
    TRY(elf_file_open(file, finder_open(binary->finder, ORIGIN_PINNED_FILE, "")));
    int r = section_headers_restore(file) ?: go_table_read(&binary->go, file);
    binary->has_dwarf[ROLE_MAIN] = debug_file_has_dwarf(file);
    binary->stubs = find_stubs(file);
    if (r < 0)
        binary_close(binary);
    return r;
}

const ElfFile *binary_file(const Binary *binary)
{
    return &binary->files[ROLE_MAIN];
}

void binary_disable_dwarf(Binary *binary, bool disabled)
{
    binary->dwarf_disabled = disabled;
}

static void look_for_debug_file(Binary *binary, uint64_t interval_ns)
{
    if (binary->files[ROLE_DEBUG].elf || monotonic_ns() < binary->debug_search_due_ns)
        return;
    binary->debug_search_due_ns = monotonic_ns() + interval_ns;
    ElfFile *file = &binary->files[ROLE_MAIN], *debug = &binary->files[ROLE_DEBUG];
    if (!binary->has_dwarf[ROLE_MAIN] || !elf_file_find_section(file, ".symtab", NULL))
        binary->has_damaged_debug_file =
            debug_file_find(binary->finder, file, debug) == -ENOEXEC || debug->is_truncated;
    binary->has_dwarf[ROLE_DEBUG] = debug_file_has_dwarf(debug);
    binary->debug_file_has_frames = cfi_has_debug_frame(debug);
    if (!debug->elf && !binary->files[ROLE_EMBEDDED].elf &&
        debug_file_unpack_embedded(file, &binary->files[ROLE_EMBEDDED]) == -ENOEXEC)
        binary->has_damaged_debug_file = true;
}

/* A stripped file's own tables are quicker to build than the file is to compare. */
static int begin_tables(Binary *binary, FileRole role)
{
    const ElfFile *file = &binary->files[role];
    TablesPlan plan = {.finder = binary->finder, .shared = binary->shared, .file = file};
    plan.may_be_copy = role == ROLE_MAIN &&
                       (binary->has_dwarf[role] || elf_file_find_section(file, ".symtab", NULL));
    return file_tables_begin(&binary->users[role], &plan);
}

/* The find functions return 1 if they found something, 0 if not, or -ENOMEM. */
static int find_frame_bounds(Binary *binary, uint64_t elf_address, ElfFunction *out)
{
    TRY(frame_bounds_read(&binary->frame_bounds, &binary->files[ROLE_MAIN]));
    AddressRange range = frame_bounds_before(&binary->frame_bounds, elf_address);
    *out = (ElfFunction){.address = range.start, .size = range.end - range.start, .name = ""};
    return range_has(range, elf_address);
}

/*
 * A symbol without a size may be followed by stripped functions, so it ends at the next FDE at the
 * latest. In .dynsym, which leaves most functions out, it counts only if an FDE starts at it.
 */
static int confirm_guessed_size(Binary *binary, bool is_complete, uint64_t elf_address,
                                ElfFunction *guess)
{
    ElfFunction frame = {0};
    if (TRY(find_frame_bounds(binary, guess->address, &frame)) && frame.address == guess->address)
        guess->size = MIN(guess->size, frame.size);
    else if (!is_complete)
        return 0;
    uint64_t next = frame_bounds_next_start(&binary->frame_bounds, guess->address);
    guess->size = MIN(guess->size, next - guess->address);
    return elf_address - guess->address < guess->size;
}

static int find_symbol(Binary *binary, uint64_t elf_address, ElfFunction *out)
{
    for (FileRole role = 0; role < ROLE_COUNT; role++) {
        const ElfFile *file = &binary->files[role];
        if (!file->elf)
            continue;
        TRY(file_tables_read_symbols(&binary->users[role], binary->finder));
        const SymbolTable *table = &binary->users[role].tables->symbols;
        if (symbol_table_find(table, file, elf_address, out) &&
            (!out->size_is_guessed ||
             TRY(confirm_guessed_size(binary, table->is_complete, elf_address, out))))
            return 1;
    }
    return 0;
}

static int find_stub(Binary *binary, uint64_t elf_address, ElfFunction *out)
{
    if (!range_has(binary->stubs, elf_address))
        return 0;
    TRY(plt_read(&binary->plt, &binary->files[ROLE_MAIN]));
    const Span *stub = spans_find(&binary->plt.stubs, elf_address);
    if (!stub)
        return 0;
    const PltTarget *target = &binary->plt.targets.items[stub->value];
    *out = (ElfFunction){.address = stub->start, .size = stub->size, .name = target->name ?: ""};
    ElfFunction resolver;
    if (target->resolver && TRY(find_symbol(binary, target->resolver, &resolver)) &&
        resolver.address == target->resolver)
        out->name = resolver.name;
    return 1;
}

static int find_unit(Binary *binary, uint64_t elf_address, const Unit **out)
{
    FileRole role = dwarf_role(binary);
    *out = NULL;
    if (binary->has_dwarf[role] && !binary->dwarf_disabled)
        TRY(file_tables_find_unit(&binary->users[role], binary->finder, elf_address, out));
    return *out != NULL;
}

/* The state of one call of binary_symbolize(). */
typedef struct Lookup {
    Binary *binary;
    Interner *interner;
    /* The daemon sorts its addresses, so most fall into the same function as the one before. */
    ElfFunction function;
    int symbol;
} Lookup;

static bool is_last_function(const Lookup *lookup, const ElfFunction *function)
{
    return function->address == lookup->function.address && function->size == lookup->function.size;
}

static int add_symbol(Lookup *lookup, const ElfFunction *function, const SourceFrame *definition,
                      const char *suffix)
{
    if (!is_last_function(lookup, function)) {
        lookup->symbol = TRY(interner_add_symbol(lookup->interner, function->address,
                                                 function->size, definition, suffix));
        lookup->function = *function;
    }
    return lookup->symbol;
}

static int add_go_symbol(Lookup *lookup, const GoFunction *function, uint64_t elf_address,
                         SourceChain *chain)
{
    go_function_find_chain(&lookup->binary->go, function, elf_address, chain);
    ElfFunction bounds = {.address = function->address, .size = function->size};
    return add_symbol(lookup, &bounds, &function->definition, "");
}

static int add_elf_symbol(Lookup *lookup, const ElfFunction *function, uint64_t elf_address,
                          SourceChain *chain)
{
    Binary *binary = lookup->binary;
    const Strings *strings = &dwarf_of(binary)->strings;
    SourceFrame definition = {"", "", 0};
    const Unit *unit;
    if (!is_last_function(lookup, function) && TRY(find_unit(binary, function->address, &unit)))
        definition = unit_find_definition(unit, strings, function->address);
    if (TRY(find_unit(binary, elf_address, &unit)))
        unit_find_chain(unit, strings, elf_address, chain);
    if (function->name[0])
        definition.name = function->name;
    return add_symbol(lookup, function, &definition, "");
}

static int symbolize_address(Lookup *lookup, uint64_t elf_address)
{
    Binary *binary = lookup->binary;
    SourceChain chain;
    chain.count = 0;
    GoFunction go_function;
    ElfFunction function;
    int symbol;
    if (go_table_find(&binary->go, elf_address, &go_function))
        symbol = add_go_symbol(lookup, &go_function, elf_address, &chain);
    else if (TRY(find_stub(binary, elf_address, &function)))
        symbol = add_symbol(lookup, &function, &(SourceFrame){function.name, "", 0}, "@plt");
    else if (TRY(find_symbol(binary, elf_address, &function)) ||
             TRY(find_frame_bounds(binary, elf_address, &function)))
        symbol = add_elf_symbol(lookup, &function, elf_address, &chain);
    else
        return catalog_add_unknown_location(lookup->interner->catalog, lookup->interner->module,
                                            elf_address);
    return interner_add_location(lookup->interner, TRY(symbol), elf_address, &chain);
}

static int check_eh_frame(Binary *binary, const uint64_t *elf_addresses, size_t count)
{
    TRY(frame_bounds_read(&binary->frame_bounds, &binary->files[ROLE_MAIN]));
    AddressRange checked = {0}; /* these lead to one entry */
    for (size_t i = 0; i < count && !binary->has_damaged_eh_frame; i++) {
        uint64_t address = elf_addresses[i];
        if (range_has(checked, address))
            continue;
        binary->has_damaged_eh_frame = frame_bounds_is_damaged_at(&binary->frame_bounds, address);
        checked = (AddressRange){address, frame_bounds_next_start(&binary->frame_bounds, address)};
    }
    return 0;
}

static int symbolize_all(Binary *binary, const char *module, const uint64_t *elf_addresses,
                         size_t count, Catalog *catalog, uint32_t *out_locations)
{
    for (FileRole role = 0; role < ROLE_COUNT; role++)
        TRY(begin_tables(binary, role));
    CLEANUP(interner_deinit) Interner interner = {.catalog = catalog};
    Lookup lookup = {.binary = binary, .interner = &interner};
    BuildId build_id = elf_file_build_id(&binary->files[ROLE_MAIN]);
    interner.module = TRY(catalog_add_module(catalog, module, build_id.text));
    for (size_t i = 0; i < count; i++)
        out_locations[i] = TRY(symbolize_address(&lookup, elf_addresses[i]));
    return check_eh_frame(binary, elf_addresses, count);
}

int binary_symbolize(Binary *binary, const char *module, const uint64_t *elf_addresses,
                     size_t count, Catalog *catalog, uint32_t *out_locations)
{
    look_for_debug_file(binary, SEARCH_FOR_NAMES_INTERVAL_NS);
    int r = symbolize_all(binary, module, elf_addresses, count, catalog, out_locations);
    for (FileRole role = 0; role < ROLE_COUNT; role++)
        file_tables_end(&binary->users[role], binary->finder);
    return r;
}

/* In a file without section headers, the size of .dynsym may be a guess. */
static bool has_damaged_symbols(const Binary *binary)
{
    for (FileRole role = 0; role < ROLE_COUNT; role++)
        if (binary->users[role].tables && binary->users[role].tables->symbols.is_damaged &&
            !section_headers_are_made(&binary->files[role]))
            return true;
    return false;
}

FileProblem binary_problem(const Binary *binary)
{
    const ElfFile *file = &binary->files[ROLE_MAIN];
    if (file->is_truncated)
        return PROBLEM_TRUNCATED;
    if (binary->has_damaged_debug_file)
        return PROBLEM_DAMAGED_DEBUG_FILE;
    if (has_damaged_symbols(binary))
        return PROBLEM_DAMAGED_SYMBOLS;
    if (binary->has_damaged_eh_frame)
        return PROBLEM_DAMAGED_EH_FRAME;
    if (binary->go.has_unknown_layout)
        return PROBLEM_UNKNOWN_GO_LAYOUT;
    if (section_headers_are_made(file) && !binary->files[ROLE_DEBUG].elf &&
        binary->go.function_count == 0)
        return PROBLEM_NO_SECTION_HEADERS;
    return dwarf_of(binary)->problem;
}

static const ElfFile *find_file_for_cfi(void *context, bool is_debug_file)
{
    Binary *binary = context;
    if (!is_debug_file)
        return &binary->files[ROLE_MAIN];
    if (binary->dwarf_disabled)
        return NULL;
    look_for_debug_file(binary, SEARCH_FOR_RULES_INTERVAL_NS);
    return &binary->files[ROLE_DEBUG];
}

static int work_out_row(Binary *binary, uint64_t elf_address, bool in_call, UnwindRow *out)
{
    if (!binary->cfi)
        TRY(cfi_new(&binary->cfi, binary->files[ROLE_MAIN].elf, find_file_for_cfi, binary));
    binary->rule_count++;
    binary->cfi_used_ns = monotonic_ns();

    GoFunction function;
    int32_t frame_bytes = go_table_find(&binary->go, elf_address, &function)
                              ? go_function_frame_bytes(&binary->go, &function, elf_address)
                              : -1;
    if (frame_bytes < 0) {
        *out = cfi_find_row(binary->cfi, elf_address, in_call);
        return 0;
    }
    GoFrame frame = {elf_address, function.address, function.definition.name, (uint32_t)frame_bytes,
                     function.flags};
    *out = (UnwindRow){.rule = cfi_make_go_rule(binary->cfi, &frame)};
    out->rule.flags |= cfi_check_call(binary->cfi, elf_address, in_call);
    return 0;
}

RuleCache *binary_rule_cache(Binary *binary)
{
    return &binary->rules;
}

/* A rule that no table gave holds only for as long as no debug file brings a table. */
static bool is_still_best(Binary *binary, const UnwindRule *rule)
{
    if (binary->dwarf_disabled || (rule->kind != UNWIND_NONE && !(rule->flags & UNWIND_FROM_CODE)))
        return true;
    look_for_debug_file(binary, SEARCH_FOR_RULES_INTERVAL_NS);
    return !binary->debug_file_has_frames;
}

/* Only rules that follow from the file alone. A table may fail to open just for want of memory. */
static bool may_cache_rules(const Binary *binary)
{
    return !binary->dwarf_disabled && !binary->debug_file_has_frames &&
           !cfi_failed_to_open_table(binary->cfi);
}

int binary_find_row(Binary *binary, uint64_t elf_address, bool in_call, UnwindRow *out)
{
    const UnwindRow *cached = rule_cache_find(&binary->rules, elf_address, in_call);
    if (cached && is_still_best(binary, &cached->rule)) {
        *out = *cached;
        return 0;
    }
    TRY(work_out_row(binary, elf_address, in_call, out));
    return may_cache_rules(binary) ? rule_cache_add(&binary->rules, elf_address, in_call, out) : 0;
}

int binary_find_symbol_value(Binary *binary, const char *name, uint64_t *out_value)
{
    CLEANUP(symbol_table_deinit) SymbolTable symbols = {0};
    TRY(symbol_table_read(&symbols, &binary->files[ROLE_MAIN]));
    *out_value = symbol_table_value_of(&symbols, &binary->files[ROLE_MAIN], name);
    return *out_value != 0;
}

BinaryCost binary_cost(const Binary *binary)
{
    BinaryCost cost = {
        .table_bytes = sizeof(*binary) + VEC_BYTES(&binary->frame_bounds.functions) +
                       rule_cache_bytes(&binary->rules) + binary->files[ROLE_EMBEDDED].size,
        .libdw_bytes =
            binary->rule_count * RULE_BYTES + (binary->cfi ? cfi_inflated_bytes(binary->cfi) : 0),
        .libdw_used_ns = MAX(dwarf_of(binary)->libdw_used_ns, binary->cfi_used_ns),
    };
    for (FileRole role = 0; role < ROLE_COUNT; role++) {
        const FileTables *tables = binary->users[role].tables;
        if (!tables)
            continue;
        size_t bytes = VEC_BYTES(&tables->symbols.functions) + dwarf_index_bytes(&tables->dwarf);
        cost.table_bytes += bytes / tables->users.count;
        cost.libdw_bytes += tables->dwarf.libdw_bytes / tables->users.count;
    }
    return cost;
}

void binary_release_pages(const Binary *binary)
{
    for (FileRole role = 0; role < ROLE_COUNT; role++) {
        elf_file_release_pages(&binary->files[role]);
        file_tables_release_pages(&binary->users[role]);
    }
}
