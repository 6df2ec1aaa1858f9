#include "symbolizer/modules/interner.h"

#include <inttypes.h>

#include "common/base/buffer.h"
#include "common/base/text.h"
#include "common/profile/demangle.h"

void interner_deinit(Interner *interner)
{
    map_deinit(&interner->names);
    map_deinit(&interner->files);
}

static int add_demangled(Strings *strings, const char *name, const char *suffix)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    demangle(name, &text);
    buffer_append_text(&text, suffix);
    TRY(buffer_status(&text));
    return strings_add(strings, text.data);
}

static int add_once(Interner *interner, Map *known, const char *text)
{
    uintptr_t id = (uintptr_t)map_get(known, (uintptr_t)text);
    if (id == 0) {
        Strings *strings = &interner->catalog->strings;
        id = 1 + (uintptr_t)TRY(known == &interner->names ? add_demangled(strings, text, "")
                                                          : strings_add(strings, text));
        TRY(map_put(known, (uintptr_t)text, (void *)id));
    }
    return (int)id - 1;
}

static int name_by_address(Interner *interner, Symbol *symbol)
{
    Catalog *catalog = interner->catalog;
    symbol->name = TRY(strings_add(&catalog->strings, catalog_name_address(catalog, symbol).text));
    return 0;
}

static int name_by_text(Interner *interner, Symbol *symbol, const char *name, const char *suffix)
{
    Strings *strings = &interner->catalog->strings;
    CLEANUP(buffer_deinit) Buffer linkage = {0};
    buffer_append(&linkage, name, 1 + strcspn(name + 1, "@")); /* without the version */
    TRY(buffer_status(&linkage));
    symbol->name = TRY(add_demangled(strings, linkage.data, suffix));

    buffer_append_text(&linkage, suffix);
    TRY(buffer_status(&linkage));
    StringId linkage_name = TRY(strings_add(strings, linkage.data));
    symbol->linkage_name = linkage_name == symbol->name ? 0 : linkage_name;
    symbol->resolved = symbol->name != 0;
    return 0;
}

int interner_add_symbol(Interner *interner, uint64_t address, uint64_t size,
                        const SourceFrame *definition, const char *suffix)
{
    Symbol symbol = {
        .module = interner->module, .line = definition->line, .address = address, .size = size};
    symbol.file = TRY(add_once(interner, &interner->files, definition->file));
    if (definition->name[0])
        TRY(name_by_text(interner, &symbol, definition->name, suffix));
    if (!symbol.resolved)
        TRY(name_by_address(interner, &symbol));
    return catalog_add_symbol(interner->catalog, &symbol);
}

int interner_add_location(Interner *interner, uint32_t symbol, uint64_t address,
                          const SourceChain *chain)
{
    Location location = {.symbol = symbol,
                         .offset = address - interner->catalog->symbols.items[symbol].address};
    Inlined inlined[INLINED_MAX];
    for (size_t i = 0; i < chain->count; i++) {
        const SourceFrame *frame = &chain->frames[i];
        location.file = TRY(add_once(interner, &interner->files, frame->file));
        location.line = frame->line;
        StringId name =
            i + 1 < chain->count ? TRY(add_once(interner, &interner->names, frame->name)) : 0;
        if (name != 0)
            inlined[location.inlined_count++] = (Inlined){name, location.file, location.line};
    }
    return catalog_add_location(interner->catalog, &location, inlined);
}
