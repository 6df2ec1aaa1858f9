#include "symbolizer/modules/interner.h"

#include <inttypes.h>
#include <setjmp.h>

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Red Hat puts it */
#endif

#include "common/base/buffer.h"
#include "common/base/text.h"

typedef struct Demangling {
    Buffer *out;
    jmp_buf too_long;
} Demangling;

void interner_deinit(Interner *interner)
{
    map_deinit(&interner->names);
    map_deinit(&interner->files);
}

/* A mangled name can refer back to its own parts, and so double in length every few bytes. */
static void append_piece(const char *piece, size_t size, void *context)
{
    Demangling *demangling = context;
    buffer_append(demangling->out, piece, size);
    if (demangling->out->size > STRING_MAX_BYTES)
        longjmp(demangling->too_long, 1); // NOLINT(cert-err52-cpp)
}

/* Rust's legacy mangling is also valid C++ mangling, so Rust is tried first. */
static void demangle(const char *name, Buffer *out)
{
    Demangling demangling = {.out = out};
    if (setjmp(demangling.too_long)) // NOLINT(cert-err52-cpp)
        return;
    if (rust_demangle_callback(name, 0, append_piece, &demangling))
        return;
    buffer_truncate(out, 0);
    if (text_after(name, "_Z") &&
        cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, append_piece, &demangling))
        return;
    buffer_truncate(out, 0);
    buffer_append_text(out, name);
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
