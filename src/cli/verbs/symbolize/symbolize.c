/* perfsnap symbolize */
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>

#include "cli/options/verb.h"
#include "cli/output/file.h"
#include "cli/verbs/symbolize/debug-files.h"
#include "common/base/log.h"
#include "common/profile/profile.h"
#include "export/xml/reader.h"
#include "export/xml/writer.h"
#include "symbolizer/modules/binary.h"
#include "symbolizer/modules/kernel.h"

typedef struct Options {
    TextList folders;
    bool use_debuginfod;
    const char *input, *output;
} Options;

static void options_deinit(Options *options)
{
    text_list_deinit(&options->folders);
}

/* The locations of one module that lack something, and what its debug file says of them. */
typedef struct ModuleLookup {
    U32Vec locations;
    U64Vec elf_addresses;
    Catalog found;
    U32Vec found_locations;
} ModuleLookup;

static void lookup_deinit(ModuleLookup *lookup)
{
    VEC_DEINIT(&lookup->locations);
    VEC_DEINIT(&lookup->elf_addresses);
    VEC_DEINIT(&lookup->found_locations);
    catalog_deinit(&lookup->found);
}

static const Symbol *symbol_at(const Catalog *catalog, uint32_t location)
{
    return &catalog->symbols.items[catalog->locations.items[location].symbol];
}

/* The offset 0 in `[unknown]` stands for an address that was not kept. */
static int list_unresolved(const Catalog *catalog, uint32_t module, size_t location_count,
                           ModuleLookup *out)
{
    for (uint32_t location = 0; location < location_count; location++) {
        const Symbol *symbol = symbol_at(catalog, location);
        uint64_t address = symbol->address + catalog->locations.items[location].offset;
        if (symbol->module == module && (symbol->resolved ? symbol->file == 0 : address != 0)) {
            TRY(VEC_PUSH(&out->locations, location));
            TRY(VEC_PUSH(&out->elf_addresses, address));
        }
    }
    return VEC_EXTEND(&out->found_locations, out->locations.count);
}

/* Returns 1 if there is a debug file. A profile counts kernel addresses from the text's start. */
static int look_up(ModuleLookup *lookup, const char *module, const Finder *finder)
{
    CLEANUP(binary_freep) Binary *binary = NULL;
    TRY(binary_new(&binary, finder));
    int r = binary_open(binary);
    if (r < 0 || binary_file(binary)->header.e_type == ET_REL) /* as a kernel module is */
        return r == -ENOMEM ? r : 0;
    uint64_t base = 0;
    if (text_equal(module, MODULE_KERNEL) &&
        TRY(binary_find_symbol_value(binary, KERNEL_TEXT_START, &base)) == 0)
        return 0;

    VEC_FOREACH (address, &lookup->elf_addresses)
        *address += base;
    TRY(binary_symbolize(binary, module, lookup->elf_addresses.items, lookup->locations.count,
                         &lookup->found, lookup->found_locations.items));
    VEC_FOREACH (symbol, &lookup->found.symbols)
        symbol->address -= base;
    return 1;
}

/* A debug file has no code, but the symbol that is replaced may. */
static int inherit_code(Catalog *catalog, uint32_t old_location, uint32_t new_location)
{
    const Symbol *old = symbol_at(catalog, old_location), *new = symbol_at(catalog, new_location);
    uint64_t offset = new->address - old->address;
    if (!old->code || offset > old->size || new->size > old->size - offset)
        return 0;
    return catalog_set_code(catalog, catalog->locations.items[new_location].symbol,
                            old->code + offset);
}

static int take_better_names(Catalog *catalog, const ModuleLookup *lookup, U32Vec *replacements)
{
    CLEANUP(catalog_import_deinit) CatalogImport import = {.to = catalog, .from = &lookup->found};
    for (size_t i = 0; i < lookup->locations.count; i++) {
        uint32_t old = lookup->locations.items[i], found = lookup->found_locations.items[i];
        const Symbol *symbol = symbol_at(&lookup->found, found);
        if (!symbol->resolved || (symbol_at(catalog, old)->resolved && symbol->file == 0))
            continue;
        replacements->items[old] = TRY(catalog_import_location(&import, found));
        TRY(inherit_code(catalog, old, replacements->items[old]));
    }
    return 0;
}

static int fill_in_module(Catalog *catalog, uint32_t position, DebugFiles *debug,
                          U32Vec *replacements)
{
    Module module = catalog->modules.items[position];
    CLEANUP(lookup_deinit) ModuleLookup lookup = {0};
    if (module.build_id != 0)
        TRY(list_unresolved(catalog, position, replacements->count, &lookup));
    if (lookup.locations.count == 0)
        return 0;
    const Finder *finder = debug_files_finder(debug, catalog_text(catalog, module.build_id));
    if (TRY(look_up(&lookup, catalog_text(catalog, module.name), finder)) == 0)
        return 0;
    return take_better_names(catalog, &lookup, replacements);
}

/* Returns the new entry's position. */
static int add_replaced(Profile *profile, ProfileEntry entry, const U32Vec *replacements,
                        U32Vec *frames)
{
    Stack stack = profile->stacks.items[entry.key.stack];
    frames->count = 0;
    for (uint32_t i = 0; i < stack.depth; i++)
        TRY(VEC_PUSH(frames, replacements->items[profile_frames(profile, &stack)[i]]));
    entry.key.stack =
        TRY(profile_add_stack(profile, frames->items, frames->count, stack.truncated));
    return profile_add_entry(profile, &entry.key, entry.count);
}

/* In a merged profile, stacks that differed only in having names now become one. */
static int replace_locations(Profile *profile, const U32Vec *replacements)
{
    if (profile->entries.count == 0)
        return 0;
    AUTO_VEC __typeof__(profile->entries) old = TAKE(profile->entries);
    AUTO_VEC U32Vec positions = {0};
    AUTO_VEC U32Vec frames = {0};
    index_clear(&profile->entry_index);
    TRY(VEC_EXTEND(&positions, old.count));
    for (size_t i = 0; i < old.count; i++)
        positions.items[i] = TRY(add_replaced(profile, old.items[i], replacements, &frames));
    VEC_FOREACH (bucket, &profile->buckets)
        bucket->entry = positions.items[bucket->entry];
    return 0;
}

/* No count changes, and no name is lost. */
static int profile_fill_in_names(Profile *profile, DebugFiles *debug)
{
    Catalog *catalog = &profile->catalog;
    AUTO_VEC U32Vec replacements = {0};
    for (uint32_t location = 0; location < catalog->locations.count; location++)
        TRY(VEC_PUSH(&replacements, location));
    for (uint32_t module = 0, count = catalog->modules.count; module < count; module++)
        TRY(fill_in_module(catalog, module, debug, &replacements));
    return replace_locations(profile, &replacements);
}

typedef struct Unresolved {
    uint64_t without_name, without_line;
} Unresolved;

static Unresolved count_unresolved(const Profile *profile)
{
    Unresolved unresolved = {0};
    VEC_FOREACH (entry, &profile->entries) {
        if (entry->key.wait != WAIT_NONE)
            continue;
        const Location *location = &profile->catalog.locations.items[profile_leaf(profile, entry)];
        if (!profile->catalog.symbols.items[location->symbol].resolved)
            unresolved.without_name += entry->count.samples;
        if (location->line == 0)
            unresolved.without_line += entry->count.samples;
    }
    return unresolved;
}

static int read_profile(const char *path, Profile *out, Error *error)
{
    AUTO_CLOSE int fd =
        SYS(text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC));
    int r = fd < 0 ? fd : xml_read(fd, out, error);
    return r < 0 ? ERROR(error, r, "cannot read %s: %s", path, error_text(error, r)) : 0;
}

static int open_debug_files(const Options *options, DebugFiles **out, Error *error)
{
    CLEANUP(debug_files_freep) DebugFiles *debug = NULL;
    TRY(debug_files_new(&debug));
    VEC_FOREACH (folder, &options->folders)
        TRY(debug_files_add_folder(debug, *folder, error));
    if (options->use_debuginfod)
        TRY(debug_files_use_debuginfod(debug, error));
    *out = TAKE(debug);
    return 0;
}

static int symbolize(const Options *options, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    CLEANUP(debug_files_freep) DebugFiles *debug = NULL;
    CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
    TRY(read_profile(options->input, &profile, error));
    TRY(open_debug_files(options, &debug, error));
    TRY(output_file_open(&file, options->output, 0640, error));

    Unresolved before = count_unresolved(&profile);
    TRY(profile_fill_in_names(&profile, debug));
    Unresolved after = count_unresolved(&profile);
    TRY(xml_write(&profile, file.fd, compression_for_path(options->output), error));
    TRY(output_file_commit(&file, error));
    log_info("gave names to %" PRIu64 " samples and lines to %" PRIu64 "; %" PRIu64
             " still have no name",
             before.without_name - after.without_name,
             before.without_line - MIN(before.without_line, after.without_line),
             after.without_name);

    int r = debug_files_server_error(debug);
    return r < 0 ? ERROR(error, r,
                         "cannot fetch from debuginfod: %m; %s has only the names found until then",
                         options->output)
                 : 0;
}

static int take_option(Options *options, int option, char **argv)
{
    int r = 0;
    if (option == 'o') {
        options->output = optarg;
    } else if (option == 'd') {
        r = text_list_add(&options->folders, optarg);
    } else if (option == 'u') {
        options->use_debuginfod = true;
        r = optarg ? SYS(setenv("DEBUGINFOD_URLS", optarg, 1)) : 0;
    } else {
        return verb_option_error(option, argv);
    }
    return verb_exit_status(r, &(Error){0});
}

static int run(int argc, char **argv)
{
    static const struct option known[] = {{"output", required_argument, NULL, 'o'},
                                          {"debug-dir", required_argument, NULL, 'd'},
                                          {"debuginfod", optional_argument, NULL, 'u'},
                                          {0}};
    CLEANUP(options_deinit) Options options = {0};
    for (int option; (option = getopt_long(argc, argv, ":o:", known, NULL)) != -1;)
        TRY_STATUS(take_option(&options, option, argv));
    if (optind < argc && strstr(argv[optind], "://"))
        return verb_usage_error(argv[0], "name a server as --debuginfod=%s", argv[optind]);
    if (optind + 1 != argc)
        return verb_usage_error(
            argv[0], "symbolize takes one snapshot; perfsnap export --format xml merges several");
    if (!options.output)
        return verb_usage_error(argv[0],
                                "symbolize needs -o FILE, which may be the snapshot itself");
    if (options.folders.count == 0 && !options.use_debuginfod)
        return verb_usage_error(argv[0], "symbolize needs --debug-dir DIR or --debuginfod");
    options.input = argv[optind];

    Error error = {0};
    return verb_exit_status(symbolize(&options, &error), &error);
}

const Verb symbolize_verb = {
    .name = "symbolize",
    .summary = "fill in the names and lines that a snapshot lacks, from debug files",
    .help = "Usage: perfsnap symbolize [--debug-dir DIR]... [--debuginfod[=URL]] -o FILE FILE\n"
            "\n"
            "Names what had no name when the snapshot was taken, and adds lines and inlined\n"
            "functions. Debug files are matched by build ID, whatever they are called. An\n"
            "unstripped program serves as one. No count changes. - is standard input or output.\n"
            "\n"
            "Options:\n"
            "  --debug-dir DIR     search this folder and all below it; repeats\n"
            "  --debuginfod[=URL]  fetch the rest from this server, or from DEBUGINFOD_URLS\n"
            "  -o, --output FILE   where to write; a name that ends in .gz is compressed\n"
            "\n"
            "Examples:\n"
            "  perfsnap symbolize --debug-dir ./build -o named.xml profile.xml\n"
            "  perfsnap symbolize --debuginfod=http://localhost:8002 -o named.xml profile.xml\n",
    .run = run,
};
