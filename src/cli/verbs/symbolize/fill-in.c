#include "cli/verbs/symbolize/fill-in.h"

#include "symbolizer/binary.h"
#include "symbolizer/kernel.h"

/* The locations of one module that lack something, and what its debug file says of them. */
typedef struct Lookup {
    U32Vec locations;
    U64Vec elf_addresses;
    Catalog found;
    U32Vec found_locations;
} Lookup;

static void lookup_deinit(Lookup *lookup)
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
static int list_lacking(const Catalog *catalog, uint32_t module, size_t location_count, Lookup *out)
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
static int look_up(Lookup *lookup, const char *module, const Finder *finder)
{
    CLEANUP(binary_freep) Binary *binary = NULL;
    TRY(binary_new(&binary, finder));
    int r = binary_open(binary);
    if (r < 0 || binary_file(binary)->header.e_type == ET_REL) /* as a kernel module is */
        return r == -ENOMEM ? r : 0;
    uint64_t base = 0;
    if (text_equal(module, MODULE_KERNEL) &&
        TRY(binary_find_value(binary, KERNEL_TEXT_START, &base)) == 0)
        return 0;

    VEC_FOREACH (address, &lookup->elf_addresses)
        *address += base;
    TRY(binary_name(binary, module, lookup->elf_addresses.items, lookup->locations.count,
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

static int adopt_better(Catalog *catalog, const Lookup *lookup, U32Vec *replacements)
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

static int fill_in_module(Catalog *catalog, uint32_t position, DebugStore *store,
                          U32Vec *replacements)
{
    Module module = catalog->modules.items[position];
    CLEANUP(lookup_deinit) Lookup lookup = {0};
    if (module.build_id != 0)
        TRY(list_lacking(catalog, position, replacements->count, &lookup));
    if (lookup.locations.count == 0)
        return 0;
    const Finder *finder = debug_store_finder(store, catalog_text(catalog, module.build_id));
    if (TRY(look_up(&lookup, catalog_text(catalog, module.name), finder)) == 0)
        return 0;
    return adopt_better(catalog, &lookup, replacements);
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

int profile_fill_in_names(Profile *profile, DebugStore *store)
{
    Catalog *catalog = &profile->catalog;
    AUTO_VEC U32Vec replacements = {0};
    for (uint32_t location = 0; location < catalog->locations.count; location++)
        TRY(VEC_PUSH(&replacements, location));
    for (uint32_t module = 0, count = catalog->modules.count; module < count; module++)
        TRY(fill_in_module(catalog, module, store, &replacements));
    return replace_locations(profile, &replacements);
}
