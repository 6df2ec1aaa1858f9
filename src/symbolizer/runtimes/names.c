#include "symbolizer/runtimes/names.h"

#include <string.h>

void runtime_append_character(Buffer *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_append_byte(out, (uint8_t)(leads[more] | code >> 6 * more));
    while (more-- > 0)
        buffer_append_byte(out, 0x80 | (code >> 6 * more & 0x3f));
}

/* A long text is cut between UTF-8 characters. */
static int add_text(Catalog *catalog, const char *text)
{
    if (!text)
        return 0;
    size_t size = strnlen(text, SCRIPT_TEXT_MAX_BYTES);
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    return strings_add_sized(&catalog->strings, text, size);
}

int runtime_add_location(RuntimeCatalog *names, const ScriptFunction *functions, size_t count)
{
    if (count == 0)
        return -ENOENT;
    Catalog *catalog = names->catalog;
    const ScriptFunction *holder = &functions[count - 1];
    Symbol symbol = {.module = names->module, .line = holder->first_line, .resolved = true};
    symbol.name = TRY(add_text(catalog, holder->name));
    if (symbol.name == 0)
        return -ENOENT;
    symbol.file = TRY(add_text(catalog, holder->file));

    Location location = {.symbol = TRY(catalog_add_symbol(catalog, &symbol)), .line = holder->line};
    Inlined inlined[INLINED_MAX];
    for (size_t i = count - 1 - MIN(count - 1, (size_t)INLINED_MAX); i < count - 1; i++) {
        Inlined function = {.line = functions[i].line};
        const char *name = functions[i].name;
        function.name = TRY(add_text(catalog, name && *name ? name : NAME_UNKNOWN));
        function.file = TRY(add_text(catalog, functions[i].file));
        inlined[location.inlined_count++] = function;
    }
    return catalog_add_location(catalog, &location, inlined);
}
