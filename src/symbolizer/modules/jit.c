#include "symbolizer/modules/jit.h"

#include "symbolizer/modules/interner.h"
#include "symbolizer/modules/jit-map.h"

typedef struct SourceFile {
    int fd;
    uint64_t forked_ns;
    JitMap map; /* one of these stays empty */
    JitDump dump;
} SourceFile;

struct Jit {
    SourceFile files[JIT_SOURCE_COUNT];
};

typedef struct Found {
    JitSource source;
    const JitEntry *entry; /* or NULL */
} Found;

/* The symbol of the last address, as the next one is often in the same function. */
typedef struct Naming {
    const Jit *jit;
    Catalog *catalog;
    uint32_t module;
    const JitEntry *entry;
    int symbol; /* or -ENOENT */
    JitFunction function;
} Naming;

int jit_new(Jit **out)
{
    Jit *jit = TRY_ALLOC(calloc(1, sizeof(*jit)));
    for (size_t i = 0; i < JIT_SOURCE_COUNT; i++)
        jit->files[i].fd = -1;
    *out = jit;
    return 0;
}

void jit_free(Jit *jit)
{
    for (size_t i = 0; i < JIT_SOURCE_COUNT; i++) {
        closep(&jit->files[i].fd);
        jit_index_deinit(&jit->files[i].map.index);
        jit_index_deinit(&jit->files[i].dump.index);
    }
    free(jit);
}

size_t jit_bytes(const Jit *jit)
{
    size_t bytes = sizeof(*jit);
    for (size_t i = 0; i < JIT_SOURCE_COUNT; i++)
        bytes +=
            jit_index_bytes(&jit->files[i].map.index) + jit_index_bytes(&jit->files[i].dump.index);
    return bytes;
}

int jit_update(Jit *jit, JitSource source, int fd, const JitHistory *history)
{
    SourceFile *file = &jit->files[source];
    if (fd >= 0) {
        closep(&file->fd);
        file->fd = fd;
    }
    if (file->fd < 0)
        return 0;
    file->forked_ns = history->sources[source].forked_ns;
    return jit_source_is_dump(source)
               ? jit_dump_update(&file->dump, file->fd)
               : jit_map_update(&file->map, file->fd, &history->sources[source].looks);
}

static JitMatch find_in(const Jit *jit, JitSource source, uint64_t address, JitTime time)
{
    const SourceFile *file = &jit->files[source];
    bool is_inherited = !jit_source_is_own(source), is_dump = jit_source_is_dump(source);
    if (file->fd < 0 || (is_inherited && time.memory == JIT_MEMORY_OWN))
        return (JitMatch){0};
    bool is_copy = is_inherited && time.memory == JIT_MEMORY_COPIED;
    if (is_copy)
        time.from_ns = time.to_ns = file->forked_ns;

    JitMatch match = jit_index_find(is_dump ? &file->dump.index : &file->map.index, address,
                                    time.from_ns, time.to_ns);
    /* Only a perf map may list code after it has run, as Java's does. */
    if (match.certainty == JIT_LATER && (is_dump || is_copy))
        return (JitMatch){0};
    if (match.entry && is_dump && jit_dump_may_be_outdated(&file->dump, address, time.to_ns))
        return (JitMatch){JIT_DOUBTFUL, NULL};
    return match;
}

/*
 * Asks the sources in order, the process's own first:
 *
 * - The first that is certain, possible or doubtful decides. If it is doubtful, there is no name.
 * - But a possible entry of the process's own gives no name if an ancestor had code there by then,
 *   as that may still have been in place. Its own two files describe the same code, and never
 * clash.
 * - An entry that was written afterwards serves only if no source decides. The first such one wins.
 */
static Found find(const Jit *jit, uint64_t address, const JitTime *time)
{
    Found possible = {0}, later = {0};
    for (JitSource source = 0; source < JIT_SOURCE_COUNT; source++) {
        JitMatch match = find_in(jit, source, address, *time);
        if (match.certainty == JIT_ABSENT)
            continue;
        Found found = {source, match.entry};
        if (match.certainty == JIT_LATER) {
            later = later.entry ? later : found;
        } else if (possible.entry) {
            if (jit_source_is_own(possible.source) != jit_source_is_own(source))
                return (Found){0};
        } else if (match.certainty == JIT_POSSIBLE) {
            possible = found;
        } else {
            return found;
        }
    }
    return possible.entry ? possible : later;
}

bool jit_find_function(const Jit *jit, uint64_t address, const JitTime *time, JitFunction *function)
{
    Found found = find(jit, address, time);
    const JitEntry *entry = found.entry;
    if (entry == function->entry)
        return false;
    jit_function_deinit(function);
    *function = (JitFunction){.entry = entry};
    if (!entry)
        return true;

    if (!jit_source_is_dump(found.source)) {
        function->start = function->load_address = entry->start;
        function->size = entry->size;
    } else if (jit_dump_read_function(jit->files[found.source].fd, entry, function) < 0) {
        jit_function_deinit(function);
        *function = (JitFunction){.entry = entry};
    }
    return true;
}

/* LLVM gives mangled names. An `@` in one does not start a version, as it would in an ELF file. */
static int add_dumped_symbol(Naming *naming, int fd)
{
    JitFunction *function = &naming->function;
    TRY(jit_dump_read_function(fd, naming->entry, function));
    if (function->name[0] == '\0')
        return -ENOENT;
    SourceFrame definition = {.name = function->name, .file = ""};
    definition.line = jit_function_line(function, function->start, &definition.file);
    if (definition.line == 0)
        definition.file = "";
    if (function->name[0] == '_' && !strchr(function->name, '@')) {
        CLEANUP(interner_deinit)
        Interner interner = {.catalog = naming->catalog, .module = naming->module};
        return interner_add_symbol(&interner, function->start, function->size, &definition, "");
    }
    Symbol symbol = {.module = naming->module,
                     .line = definition.line,
                     .resolved = true,
                     .address = function->start,
                     .size = function->size};
    symbol.name = TRY(strings_add(&naming->catalog->strings, function->name));
    symbol.file = TRY(strings_add(&naming->catalog->strings, definition.file));
    return catalog_add_symbol(naming->catalog, &symbol);
}

static int add_location(Naming *naming, uint64_t address, const JitTime *time)
{
    Catalog *catalog = naming->catalog;
    Found found = find(naming->jit, address, time);
    if (found.entry && found.entry != naming->entry) {
        int fd = naming->jit->files[found.source].fd;
        jit_function_deinit(&naming->function);
        naming->function = (JitFunction){0};
        naming->entry = found.entry;
        naming->symbol = jit_source_is_dump(found.source)
                             ? add_dumped_symbol(naming, fd)
                             : jit_map_add_symbol(fd, found.entry, catalog, naming->module);
    }
    if (!found.entry || naming->symbol == -ENOENT)
        return catalog_add_unknown_location(catalog, naming->module, address);

    const char *file = "";
    Location location = {.symbol = TRY(naming->symbol), .offset = address - found.entry->start};
    location.line = jit_function_line(&naming->function, address, &file);
    if (location.line != 0)
        location.file = TRY(strings_add(&catalog->strings, file));
    return catalog_add_location(catalog, &location, NULL);
}

int jit_symbolize(const Jit *jit, const uint64_t *addresses, const JitTime *times, size_t count,
                  Catalog *catalog, uint32_t *out_locations)
{
    Naming naming = {.jit = jit, .catalog = catalog};
    naming.module = TRY(catalog_add_module(catalog, MODULE_JIT, NULL));
    int r = 0;
    for (size_t i = 0; i < count && r >= 0; i++)
        out_locations[i] = (uint32_t)(r = add_location(&naming, addresses[i], &times[i]));
    jit_function_deinit(&naming.function);
    return MIN(r, 0);
}
