#include "cli/verbs/symbolize/fill-in.h"

#include "export/symbolizer/binary.h"
#include "export/symbolizer/kernel.h"

/* The places of one module that lack something, and what its debug file says of them. */
typedef struct Lookup {
    U32Vec places;
    U64Vec elf_addresses;
    Catalog found;
    U32Vec found_places;
} Lookup;

static void lookup_deinit(Lookup *lookup)
{
    VEC_DEINIT(&lookup->places);
    VEC_DEINIT(&lookup->elf_addresses);
    VEC_DEINIT(&lookup->found_places);
    catalog_deinit(&lookup->found);
}

static const Symbol *symbol_at(const Catalog *catalog, uint32_t place)
{
    return &catalog->symbols.items[catalog->places.items[place].symbol];
}

/* The offset 0 in `[unknown]` stands for an address that was not kept. */
static int list_lacking(const Catalog *catalog, uint32_t module, size_t place_count, Lookup *out)
{
    for (uint32_t place = 0; place < place_count; place++) {
        const Symbol *symbol = symbol_at(catalog, place);
        uint64_t address = symbol->address + catalog->places.items[place].offset;
        if (symbol->module == module && (symbol->resolved ? symbol->file == 0 : address != 0)) {
            TRY(VEC_PUSH(&out->places, place));
            TRY(VEC_PUSH(&out->elf_addresses, address));
        }
    }
    return VEC_EXTEND(&out->found_places, out->places.count);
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
    TRY(binary_name(binary, module, lookup->elf_addresses.items, lookup->places.count,
                    &lookup->found, lookup->found_places.items));
    VEC_FOREACH (symbol, &lookup->found.symbols)
        symbol->address -= base;
    return 1;
}

/* A debug file has no code, but the symbol that is replaced may. */
static int inherit_code(Catalog *catalog, uint32_t old_place, uint32_t new_place)
{
    const Symbol *old = symbol_at(catalog, old_place), *new = symbol_at(catalog, new_place);
    uint64_t offset = new->address - old->address;
    if (!old->code || offset > old->size || new->size > old->size - offset)
        return 0;
    return catalog_set_code(catalog, catalog->places.items[new_place].symbol, old->code + offset);
}

static int adopt_better(Catalog *catalog, const Lookup *lookup, U32Vec *replacements)
{
    CLEANUP(catalog_import_deinit) CatalogImport import = {.to = catalog, .from = &lookup->found};
    for (size_t i = 0; i < lookup->places.count; i++) {
        uint32_t old = lookup->places.items[i], found = lookup->found_places.items[i];
        const Symbol *symbol = symbol_at(&lookup->found, found);
        if (!symbol->resolved || (symbol_at(catalog, old)->resolved && symbol->file == 0))
            continue;
        replacements->items[old] = TRY(catalog_import_place(&import, found));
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
    if (lookup.places.count == 0)
        return 0;
    const Finder *finder = debug_store_finder(store, catalog_text(catalog, module.build_id));
    if (TRY(look_up(&lookup, catalog_text(catalog, module.name), finder)) == 0)
        return 0;
    return adopt_better(catalog, &lookup, replacements);
}

/* Returns the new tally's position. */
static int add_replaced(Profile *profile, Tally tally, const U32Vec *replacements, U32Vec *frames)
{
    Stack stack = profile->stacks.items[tally.key.stack];
    frames->count = 0;
    for (uint32_t i = 0; i < stack.depth; i++)
        TRY(VEC_PUSH(frames, replacements->items[profile_frames(profile, &stack)[i]]));
    tally.key.stack =
        TRY(profile_add_stack(profile, frames->items, frames->count, stack.truncated));
    return profile_add_tally(profile, &tally.key, tally.count);
}

/* In a merged profile, stacks that differed only in having names now become one. */
static int replace_places(Profile *profile, const U32Vec *replacements)
{
    if (profile->tallies.count == 0)
        return 0;
    AUTO_VEC __typeof__(profile->tallies) old = TAKE(profile->tallies);
    AUTO_VEC U32Vec positions = {0};
    AUTO_VEC U32Vec frames = {0};
    index_clear(&profile->tally_index);
    TRY(VEC_EXTEND(&positions, old.count));
    for (size_t i = 0; i < old.count; i++)
        positions.items[i] = TRY(add_replaced(profile, old.items[i], replacements, &frames));
    VEC_FOREACH (moment, &profile->moments)
        moment->tally = positions.items[moment->tally];
    return 0;
}

int profile_fill_in_names(Profile *profile, DebugStore *store)
{
    Catalog *catalog = &profile->catalog;
    AUTO_VEC U32Vec replacements = {0};
    for (uint32_t place = 0; place < catalog->places.count; place++)
        TRY(VEC_PUSH(&replacements, place));
    for (uint32_t module = 0, count = catalog->modules.count; module < count; module++)
        TRY(fill_in_module(catalog, module, store, &replacements));
    return replace_places(profile, &replacements);
}
