#include "common/profile/catalog.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

void catalog_deinit(Catalog *catalog)
{
    VEC_FOREACH (symbol, &catalog->symbols)
        free(symbol->code);
    strings_deinit(&catalog->strings);
    VEC_DEINIT(&catalog->modules);
    VEC_DEINIT(&catalog->symbols);
    VEC_DEINIT(&catalog->locations);
    VEC_DEINIT(&catalog->inlined);
    index_deinit(&catalog->module_index);
    index_deinit(&catalog->symbol_index);
    index_deinit(&catalog->location_index);
    catalog->code_bytes = 0;
}

size_t catalog_bytes(const Catalog *catalog)
{
    return strings_bytes(&catalog->strings) + VEC_BYTES(&catalog->modules) +
           VEC_BYTES(&catalog->symbols) + VEC_BYTES(&catalog->locations) +
           VEC_BYTES(&catalog->inlined) + index_bytes(&catalog->module_index) +
           index_bytes(&catalog->symbol_index) + index_bytes(&catalog->location_index) +
           catalog->code_bytes;
}

static Language language_of_module(const char *name)
{
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (text_equal(name, language_module(language)))
            return language;
    return LANGUAGE_NONE;
}

/* Every name in brackets that is not listed here is the kernel's, as in `[xfs]` or `[bpf]`. */
static FrameKind kind_of_module(const char *name)
{
    if (text_equal(name, MODULE_JIT) || language_of_module(name) != LANGUAGE_NONE)
        return FRAME_LANGUAGE;
    if (name[0] != '[' || text_equal(name, MODULE_VDSO) || text_equal(name, MODULE_HOTSPOT) ||
        text_equal(name, NAME_UNKNOWN) || text_equal(name, NAME_EXCLUDED) ||
        text_equal(name, NAME_OVERFLOW) || text_equal(name, NAME_THINNED) ||
        text_equal(name, NAME_NO_STACK))
        return FRAME_NATIVE;
    return FRAME_KERNEL;
}

int catalog_add_module(Catalog *catalog, const char *name, const char *build_id)
{
    Module module = {0};
    module.name = TRY(strings_add(&catalog->strings, name));
    module.build_id = TRY(strings_add(&catalog->strings, build_id));
    module.kind = kind_of_module(catalog_text(catalog, module.name));
    module.language = language_of_module(catalog_text(catalog, module.name));

    uint64_t hash = hash_pair(module.name, module.build_id);
    INDEX_FOREACH (i, &catalog->module_index, hash)
        if (catalog->modules.items[i].name == module.name &&
            catalog->modules.items[i].build_id == module.build_id)
            return (int)i;
    return INDEX_PUSH(&catalog->module_index, hash, &catalog->modules, module);
}

void catalog_mark_runtime(Catalog *catalog, uint32_t module, Language runtime)
{
    Module *marked = &catalog->modules.items[module];
    if (runtime != LANGUAGE_NONE && marked->kind == FRAME_NATIVE)
        marked->runtime = runtime;
}

static bool symbol_equal(const Symbol *a, const Symbol *b)
{
    return a->module == b->module && a->address == b->address && a->size == b->size &&
           a->name == b->name && a->linkage_name == b->linkage_name && a->file == b->file &&
           a->line == b->line && a->resolved == b->resolved;
}

static int intern_symbol(Catalog *catalog, Symbol symbol)
{
    /* A script's functions have no address, and many share a name. */
    uint64_t place = symbol.address ^ ((uint64_t)symbol.file << 32 | symbol.line);
    uint64_t hash = hash_pair(hash_pair(symbol.module, symbol.name), place);
    INDEX_FOREACH (i, &catalog->symbol_index, hash)
        if (symbol_equal(&catalog->symbols.items[i], &symbol))
            return (int)i;
    symbol.code = NULL;
    return INDEX_PUSH(&catalog->symbol_index, hash, &catalog->symbols, symbol);
}

int catalog_add_symbol(Catalog *catalog, const Symbol *symbol)
{
    const uint8_t *code = symbol->code;
    int position = TRY(intern_symbol(catalog, *symbol));
    if (code)
        TRY(catalog_set_code(catalog, position, code));
    return position;
}

int catalog_set_code(Catalog *catalog, uint32_t symbol, const void *code)
{
    Symbol *owner = &catalog->symbols.items[symbol];
    if (owner->code || owner->size == 0 || owner->size > SYMBOL_CODE_MAX_BYTES)
        return 0;
    owner->code = TRY_ALLOC(malloc(owner->size));
    memcpy(owner->code, code, owner->size);
    catalog->code_bytes += owner->size;
    return 0;
}

static bool location_equal(const Catalog *catalog, const Location *known, const Location *location,
                           const Inlined *inlined)
{
    return known->symbol == location->symbol && known->offset == location->offset &&
           known->file == location->file && known->line == location->line &&
           known->inlined_count == location->inlined_count &&
           (known->inlined_count == 0 ||
            memcmp(&catalog->inlined.items[known->first_inlined], inlined,
                   known->inlined_count * sizeof(Inlined)) == 0);
}

int catalog_add_location(Catalog *catalog, const Location *location, const Inlined *inlined)
{
    Location added = *location;
    added.inlined_count = MIN(added.inlined_count, (uint32_t)INLINED_MAX);
    if (added.file == catalog->symbols.items[added.symbol].file)
        added.file = 0;

    uint64_t hash = hash_pair((uint64_t)added.line << 32 | added.symbol, added.offset);
    for (uint32_t i = 0; i < added.inlined_count; i++)
        hash = stable_hash_pair(hash, inlined[i].name);
    INDEX_FOREACH (i, &catalog->location_index, hash)
        if (location_equal(catalog, &catalog->locations.items[i], &added, inlined))
            return (int)i;

    added.first_inlined = (uint32_t)catalog->inlined.count;
    TRY(VEC_APPEND(&catalog->inlined, inlined, added.inlined_count));
    return INDEX_PUSH(&catalog->location_index, hash, &catalog->locations, added);
}

static int add_unresolved_location(Catalog *catalog, uint32_t module, const char *name,
                                   uint64_t offset)
{
    Symbol symbol = {.module = module};
    symbol.name = TRY(strings_add(&catalog->strings, name));
    Location location = {.offset = offset};
    location.symbol = TRY(intern_symbol(catalog, symbol));
    return catalog_add_location(catalog, &location, NULL);
}

int catalog_add_unknown_location(Catalog *catalog, uint32_t module, uint64_t offset)
{
    return add_unresolved_location(catalog, module, NAME_UNKNOWN, offset);
}

int catalog_add_placeholder(Catalog *catalog, const char *name)
{
    int module = TRY(catalog_add_module(catalog, name, NULL));
    return add_unresolved_location(catalog, module, name, 0);
}

AddressName catalog_name_address(const Catalog *catalog, const Symbol *symbol)
{
    const char *module = catalog_text(catalog, catalog->modules.items[symbol->module].name);
    const char *slash = strrchr(module, '/');
    AddressName name;
    snprintf(name.text, sizeof(name.text), "%.*s+0x%" PRIx64, NAME_MAX, slash ? slash + 1 : module,
             symbol->address);
    return name;
}

bool catalog_lacks_name(const Catalog *catalog, const Symbol *symbol)
{
    const char *name = catalog_text(catalog, symbol->name);
    return !symbol->resolved && !text_equal(name, NAME_EXCLUDED) && !text_equal(name, NAME_THINNED);
}

void catalog_import_deinit(CatalogImport *import)
{
    VEC_DEINIT(&import->strings);
    VEC_DEINIT(&import->modules);
    VEC_DEINIT(&import->symbols);
    VEC_DEINIT(&import->locations);
}

typedef int Copier(CatalogImport *import, uint32_t position);

static int copy_once(CatalogImport *import, U32Vec *copies, uint32_t position, Copier *copy)
{
    TRY(VEC_EXTEND(copies, (size_t)position + 1));
    if (copies->items[position] == 0) {
        int copied = TRY(copy(import, position));
        copies->items[position] = (uint32_t)copied + 1;
    }
    return (int)copies->items[position] - 1;
}

static int copy_string(CatalogImport *import, StringId id)
{
    return strings_add(&import->to->strings, catalog_text(import->from, id));
}

static int copy_module(CatalogImport *import, uint32_t position)
{
    const Module *module = &import->from->modules.items[position];
    return catalog_add_module(import->to, catalog_text(import->from, module->name),
                              catalog_text(import->from, module->build_id));
}

static int copy_symbol(CatalogImport *import, uint32_t position)
{
    const Catalog *from = import->from;
    Symbol symbol = from->symbols.items[position];
    const Module *module = &from->modules.items[symbol.module];
    symbol.module = TRY(copy_once(import, &import->modules, symbol.module, copy_module));
    catalog_mark_runtime(import->to, symbol.module, module->runtime);
    symbol.name = TRY(catalog_import_string(import, symbol.name));
    symbol.linkage_name = TRY(catalog_import_string(import, symbol.linkage_name));
    symbol.file = TRY(catalog_import_string(import, symbol.file));
    if (import->functions_only)
        symbol.code = NULL;
    /* A runtime compiles a function anew in each process, and often several times in one. */
    if (import->functions_only && module->kind == FRAME_LANGUAGE)
        symbol.address = symbol.size = 0;
    return catalog_add_symbol(import->to, &symbol);
}

static int copy_location(CatalogImport *import, uint32_t position)
{
    Location location = import->from->locations.items[position];
    if (import->functions_only)
        location.offset = location.line = location.file = 0;
    Inlined inlined[INLINED_MAX] = {0};
    for (uint32_t i = 0; i < location.inlined_count; i++) {
        inlined[i] = import->from->inlined.items[location.first_inlined + i];
        inlined[i].name = TRY(catalog_import_string(import, inlined[i].name));
        inlined[i].file = TRY(catalog_import_string(import, inlined[i].file));
        if (import->functions_only)
            inlined[i].line = 0;
    }
    location.symbol = TRY(copy_once(import, &import->symbols, location.symbol, copy_symbol));
    location.file = TRY(catalog_import_string(import, location.file));
    return catalog_add_location(import->to, &location, inlined);
}

int catalog_import_string(CatalogImport *import, StringId id)
{
    return copy_once(import, &import->strings, id, copy_string);
}

int catalog_import_location(CatalogImport *import, uint32_t location)
{
    return copy_once(import, &import->locations, location, copy_location);
}
