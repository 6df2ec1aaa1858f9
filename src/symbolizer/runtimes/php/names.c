#include "symbolizer/runtimes/php/names.h"

#include <string.h>

#include "common/runtime/php-walker.h"
#include "symbolizer/runtimes/names.h"
#include "symbolizer/runtimes/walk-read.h"

/* Some 3,000 functions. At the bound, all are forgotten. */
#define REMEMBERED_MAX_BYTES (512 * KIB)
enum { REMEMBERED_OVERHEAD_BYTES = 64 };

enum { STRING_PERMANENT = 1 << 8 }; /* the flag of PHP's own strings, and of opcache's */

/* A string that is absent is empty. */
typedef struct Texts {
    Buffer name, scope, file;
    bool are_temporary;
} Texts;

static void texts_deinit(Texts *texts)
{
    buffer_deinit(&texts->name);
    buffer_deinit(&texts->scope);
    buffer_deinit(&texts->file);
}

/* DJBX33A, over this machine's own kind of char, as PHP has it. */
static uint64_t hash_as_php(const Buffer *text)
{
    uint64_t hash = 5381;
    for (size_t i = 0; i < text->size; i++)
        hash = hash * 33 + (uint64_t)text->data[i];
    return hash | UINT64_C(1) << 63;
}

/* The tag covers only a string's hash, which may have outlasted the characters. */
static bool read_string(RuntimeMemory *memory, uint64_t address, Buffer *out, bool *is_temporary)
{
    PhpString string;
    if (!address)
        return true;
    if (runtime_memory_read(memory, address, &string, sizeof(string)) < 0 ||
        string.length > PATH_MAX ||
        runtime_memory_append(memory, address + sizeof(string), string.length, out) < 0)
        return false;
    *is_temporary |= !(string.flags & STRING_PERMANENT);
    return !string.hash || string.hash == hash_as_php(out);
}

static bool read_texts(RuntimeMemory *memory, const ScriptKey *key, Texts *out)
{
    return php_tag(&(WalkThread){.memory = memory}, key) == key->tag &&
           read_string(memory, key->function, &out->name, &out->are_temporary) &&
           read_string(memory, key->scope, &out->scope, &out->are_temporary) &&
           read_string(memory, key->code, &out->file, &out->are_temporary);
}

/*
 * Appends the name, a NUL and the file. PHP has no name for top-level code, and before 8.4 only one
 * for all closures. The name of an anonymous class ends at the NUL that it holds.
 */
static void format(const Texts *texts, uint32_t first_line, Buffer *out)
{
    const char *name = buffer_text(&texts->name), *file = buffer_text(&texts->file);
    if (!*name)
        buffer_printf(out, "{main:%s}", basename(file));
    else if (strstr(name, "{closure}"))
        buffer_printf(out, "{closure:%s:%u}", basename(file), first_line);
    else
        buffer_printf(out, "%s%s%s", buffer_text(&texts->scope), texts->scope.size ? "::" : "",
                      name);
    buffer_append_byte(out, '\0');
    buffer_append_text(out, file);
}

static int remember(PhpNames *names, uint64_t id, const Buffer *formatted)
{
    if (names->bytes > REMEMBERED_MAX_BYTES)
        php_names_deinit(names);
    if (map_get(&names->remembered, id))
        return 0;

    AUTO_FREE char *copy = TRY_ALLOC(malloc(formatted->size + 1));
    memcpy(copy, formatted->data, formatted->size + 1);
    TRY(map_put(&names->remembered, id, copy));
    TAKE(copy);
    names->bytes += formatted->size + REMEMBERED_OVERHEAD_BYTES;
    return 0;
}

static int add_location(RuntimeCatalog *catalog, const ScriptKey *key, const char *formatted)
{
    ScriptFunction function = {formatted, formatted + strlen(formatted) + 1, key->first_line,
                               key->position};
    return runtime_add_location(catalog, &function, 1);
}

int php_names_locate(PhpNames *names, RuntimeMemory *memory, const ScriptKey *key,
                     RuntimeCatalog *catalog)
{
    uint64_t id = (uint64_t)key->first_line << 32 | key->tag;
    CLEANUP(texts_deinit) Texts texts = {0};
    if (!read_texts(memory, key, &texts)) {
        const char *remembered = map_get(&names->remembered, id);
        return remembered ? add_location(catalog, key, remembered) : -ENOENT;
    }

    CLEANUP(buffer_deinit) Buffer formatted = {0};
    format(&texts, key->first_line, &formatted);
    TRY(buffer_status(&formatted));
    if (texts.are_temporary)
        TRY(remember(names, id, &formatted));
    return add_location(catalog, key, formatted.data);
}

void php_names_deinit(PhpNames *names)
{
    MAP_FOREACH (char, formatted, &names->remembered)
        free(formatted);
    map_deinit(&names->remembered);
    *names = (PhpNames){0};
}
