#include "symbolizer/modules/kernel.h"

#include <stdio.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "symbolizer/base/line-reader.h"
#include "symbolizer/base/spans.h"
#include "symbolizer/elf/elf-file.h"
#include "symbolizer/modules/cache-file.h"
#include "symbolizer/modules/interner.h"

#define LIST_MAX_BYTES (256 * MIB) /* twenty times a large machine's; the rest goes unread */
#define NOTES_MAX_BYTES (64 * KIB)
#define MODULE_BPF "[bpf]"

/* kallsyms has no sizes. A function extends to the next symbol, but no further than this. */
#define FUNCTION_MAX_BYTES (256 * KIB)
#define STUB_MAX_BYTES (4 * KIB) /* for trampolines, as unlisted code may follow them */

/* As a span's value: a symbol that only ends the one before it. */
#define NO_NAME UINT32_MAX

enum { RECORD_TABLE = 1 };

typedef struct KernelModule {
    char name[64]; /* in brackets */
    uint64_t text_start;
    uint64_t end; /* 0 for generated code, such as BPF programs */
    bool has_read_notes;
    BuildId build_id;
} KernelModule;

struct Kernel {
    const Finder *finder;
    uint64_t fingerprint;
    VEC(KernelModule) modules; /* the kernel itself is the first */
    Spans symbols;             /* `size` holds the module's position, `value` the name's offset */
    Buffer names;
    CacheFile cache;           /* while it is open, `symbols` and `names` lie in it */
    bool is_current;           /* kallsyms was read for it, so it has today's BPF programs */
    bool has_unsettled_module; /* one was being loaded or unloaded */
};

static void forget_table(Kernel *kernel)
{
    if (!kernel->cache.is_open) {
        VEC_DEINIT(&kernel->symbols);
        buffer_deinit(&kernel->names);
    }
    VEC_DEINIT(&kernel->modules);
    cache_file_close(&kernel->cache);
    *kernel = (Kernel){.finder = kernel->finder};
}

void kernel_free(Kernel *kernel)
{
    forget_table(kernel);
    free(kernel);
}

void kernel_release_pages(const Kernel *kernel)
{
    cache_file_release_pages(&kernel->cache);
}

/* kallsyms lists a module's symbols together, so this seldom looks past the last module. */
static int module_position(Kernel *kernel, const char *name)
{
    KernelModule module = {0};
    snprintf(module.name, sizeof(module.name), "%s", name);
    for (size_t i = kernel->modules.count; i-- > 1;)
        if (text_equal(kernel->modules.items[i].name, module.name))
            return (int)i;
    TRY(VEC_PUSH(&kernel->modules, module));
    return (int)kernel->modules.count - 1;
}

/* Padding before a function, and the borders of sections, are not functions. */
static bool is_marker(const char *name)
{
    if (name[0] != '_' && name[0] != '$')
        return false;
    return name[0] == '$' || text_after(name, "__pfx_") || text_after(name, "__cfi_") ||
           text_ends_with(name, "text_start") || text_ends_with(name, "text_end") ||
           text_equal(name, "_text") || text_equal(name, KERNEL_TEXT_START) ||
           text_equal(name, "_etext") || text_equal(name, "_sinittext") ||
           text_equal(name, "_einittext");
}

/* ADDRESS TYPE NAME, then perhaps a tab and [MODULE] */
static int read_symbol(void *context, char *line, UNUSED uint64_t offset)
{
    Kernel *kernel = context;
    Span symbol = {.value = NO_NAME};
    if (!line_take_hex(&line, &symbol.start) || !line[0] || line[1] != ' ' || symbol.start == 0)
        return 0;
    char *name = line + 2, *module = strchr(name, '\t');
    if (module) {
        *module++ = '\0';
        symbol.size = TRY(module[0] == '[' ? module_position(kernel, module) : 0);
    } else if (text_equal(name, KERNEL_TEXT_START)) {
        kernel->modules.items[0].text_start = symbol.start;
    } else if (text_equal(name, "_etext")) {
        kernel->modules.items[0].end = symbol.start;
    }

    if (strchr("tTwW", line[0]) && name[0] && !is_marker(name)) {
        symbol.value = (uint32_t)kernel->names.size;
        buffer_append(&kernel->names, name, strlen(name) + 1);
    } else if (!module) {
        return 0; /* _etext bounds the kernel itself, so its many markers need not be kept */
    }
    return VEC_PUSH(&kernel->symbols, symbol);
}

/* NAME SIZE USES USERS STATE ADDRESS */
static int read_module(void *context, char *line, UNUSED uint64_t offset)
{
    Kernel *kernel = context;
    char name[sizeof(kernel->modules.items->name)];
    size_t length = strcspn(line, " ");
    snprintf(name, sizeof(name), "[%.*s]", (int)length, line);
    char *address = strstr(line, " 0x");
    uint64_t start;
    if (!address || !line_take_hex(&(char *){address + 1}, &start) || start == 0)
        return 0;
    kernel->has_unsettled_module |= !strstr(line, " Live ");
    int position = TRY(module_position(kernel, name));
    kernel->modules.items[position].text_start = start;
    kernel->modules.items[position].end = start + strtoull(line + length, NULL, 10);
    return 0;
}

static int read_table(Kernel *kernel)
{
    const Finder *finder = kernel->finder;
    TRY(module_position(kernel, MODULE_KERNEL));

    AUTO_CLOSE int symbols = TRY(finder_open(finder, ORIGIN_PINNED_FILE, ""));
    TRY(lines_visit(symbols, LIST_MAX_BYTES, read_symbol, kernel, NULL));
    TRY(buffer_status(&kernel->names));
    if (kernel->modules.items[0].text_start == 0)
        return -EPERM;
    TRY(spans_sort(&kernel->symbols));

    AUTO_CLOSE int modules = finder_open(finder, ORIGIN_MODULE_LIST, "");
    if (modules >= 0)
        TRY(lines_visit(modules, LIST_MAX_BYTES, read_module, kernel, NULL));
    return 0;
}

int kernel_read(Kernel **out, const Finder *finder)
{
    CLEANUP(kernel_freep) Kernel *kernel = TRY_ALLOC(calloc(1, sizeof(*kernel)));
    kernel->finder = finder;
    TRY(read_table(kernel));
    *out = TAKE(kernel);
    return 0;
}

static bool is_sound(const Kernel *kernel)
{
    const Buffer *names = &kernel->names;
    VEC_FOREACH (module, &kernel->modules)
        if (module->name[0] != '[' || !memchr(module->name, '\0', sizeof(module->name)))
            return false;
    VEC_FOREACH (symbol, &kernel->symbols)
        if (symbol->size >= kernel->modules.count ||
            (symbol->value != NO_NAME && symbol->value >= names->size))
            return false;
    return kernel->modules.count > 0 && names->size > 0 && names->data[names->size - 1] == '\0';
}

/* If it succeeds, the kernel has taken `cache`. */
static int map_table(Kernel **out, const Finder *finder, CacheFile *cache)
{
    Cursor in = cache_file_map(cache, RECORD_TABLE);
    if (in.left == 0)
        return -ENOENT;
    CLEANUP(kernel_freep) Kernel *kernel = TRY_ALLOC(calloc(1, sizeof(*kernel)));
    *kernel = (Kernel){.finder = finder, .cache.is_open = true};
    int r = CACHE_TAKE_VEC(&in, &kernel->modules);
    kernel->symbols.items = (Span *)cache_take_array(&in, sizeof(Span), &kernel->symbols.count);
    kernel->names.data = (char *)cache_take_array(&in, 1, &kernel->names.size);
    if (r < 0 || in.failed || !is_sound(kernel)) {
        cache_file_drop(cache);
        return -EBADMSG;
    }
    VEC_FOREACH (module, &kernel->modules) {
        module->has_read_notes = false;
        module->build_id = (BuildId){0};
    }
    kernel->cache = TAKE(*cache);
    kernel_release_pages(kernel);
    *out = TAKE(kernel);
    return 0;
}

static void open_cache(CacheFile *out, const Finder *finder, uint64_t fingerprint)
{
    cache_file_open(
        out, finder,
        &(CacheKey){finder->build, .file = {.kind = PINNED_KERNEL, .fingerprint = fingerprint}});
}

static bool has_record(CacheFile *cache, const Buffer *record)
{
    Cursor in = cache_file_map(cache, RECORD_TABLE);
    return in.left == record->size && memcmp(in.next, record->data, in.left) == 0;
}

/* Stores the table unless the cache has just that. Mapped from there, it takes no heap. */
static int move_to_cache(const Kernel *kernel, uint64_t fingerprint, Kernel **out_mapped)
{
    CLEANUP(buffer_deinit) Buffer record = {0};
    CACHE_PUT_VEC(&record, &kernel->modules);
    CACHE_PUT_VEC(&record, &kernel->symbols);
    cache_put_array(&record, kernel->names.data, kernel->names.size, 1);
    TRY(buffer_status(&record));

    CLEANUP(cache_file_close) CacheFile cache = {0};
    open_cache(&cache, kernel->finder, fingerprint);
    if (!has_record(&cache, &record)) {
        cache_file_drop(&cache);
        cache_file_store_with(&cache, kernel->finder, RECORD_TABLE,
                              cursor_of(record.data, record.size));
        cache_file_close(&cache);
        open_cache(&cache, kernel->finder, fingerprint);
        if (!has_record(&cache, &record))
            return -ENOENT;
    }
    return map_table(out_mapped, kernel->finder, &cache);
}

static int read_and_cache(Kernel **out, const Finder *finder, uint64_t fingerprint)
{
    Kernel *kernel;
    TRY(kernel_read(&kernel, finder));
    /* A module that is loading or unloading will free code, under the same fingerprint. */
    if (finder->cache_access == CACHE_WRITE && !kernel->has_unsettled_module &&
        move_to_cache(kernel, fingerprint, out) == 0)
        kernel_free(kernel);
    else
        *out = kernel;
    (*out)->is_current = true;
    (*out)->fingerprint = fingerprint;
    return 0;
}

int kernel_open(Kernel **out, const Finder *finder, uint64_t fingerprint)
{
    CLEANUP(cache_file_close) CacheFile cache = {0};
    open_cache(&cache, finder, fingerprint);
    if (map_table(out, finder, &cache) < 0)
        return read_and_cache(out, finder, fingerprint);
    (*out)->fingerprint = fingerprint;
    return 0;
}

static int add_module(Kernel *kernel, KernelModule *module, Catalog *catalog)
{
    if (!module->has_read_notes && module->end != 0) {
        char name[sizeof(module->name)] = "";
        if (module != kernel->modules.items)
            snprintf(name, sizeof(name), "%.*s", (int)strlen(module->name) - 2, module->name + 1);
        CLEANUP(buffer_deinit) Buffer notes = {0};
        AUTO_CLOSE int fd = finder_open(kernel->finder, ORIGIN_MODULE_NOTES, name);
        if (fd >= 0 && io_read_to_end(fd, NOTES_MAX_BYTES, &notes) == 0)
            module->build_id = build_id_from_notes(cursor_of(notes.data, notes.size), 4);
        module->has_read_notes = true;
    }
    return catalog_add_module(catalog, module->name, module->build_id.text);
}

/* Of the names at one address, the plainest: `memcpy` before `__memcpy`. NULL if it has none. */
static const char *choose_name(const Kernel *kernel, const Span *last)
{
    const char *best = NULL;
    for (size_t i = (size_t)(last - kernel->symbols.items) + 1;
         i-- > 0 && kernel->symbols.items[i].start == last->start;) {
        if (kernel->symbols.items[i].value == NO_NAME)
            continue;
        const char *name = kernel->names.data + kernel->symbols.items[i].value;
        if (!best || strspn(name, "_") <= strspn(best, "_"))
            best = name;
    }
    return best;
}

/* 0 for a symbol outside its module's text, as are those that run only at boot or load. */
static uint64_t function_size(const Kernel *kernel, const Span *symbol)
{
    const KernelModule *module = &kernel->modules.items[symbol->size];
    bool is_last = symbol == &kernel->symbols.items[kernel->symbols.count - 1];
    uint64_t size = is_last ? UINT64_MAX : symbol[1].start - symbol->start;
    if (module->end == 0)
        return MIN(size,
                   text_equal(module->name, MODULE_BPF) ? FUNCTION_MAX_BYTES : STUB_MAX_BYTES);
    if (symbol->start < module->text_start || symbol->start >= module->end)
        return 0;
    return MIN(MIN(size, module->end - symbol->start), FUNCTION_MAX_BYTES);
}

static int symbolize_address(Kernel *kernel, Interner *interner, uint64_t runtime_address)
{
    size_t rank = spans_rank(&kernel->symbols, runtime_address);
    const Span *symbol = rank > 0 ? &kernel->symbols.items[rank - 1] : NULL;
    const char *name = symbol ? choose_name(kernel, symbol) : NULL;
    uint64_t size = name ? function_size(kernel, symbol) : 0;
    if (!name || runtime_address - symbol->start >= size) {
        int module = TRY(add_module(kernel, kernel->modules.items, interner->catalog));
        return catalog_add_unknown_location(interner->catalog, module, 0);
    }

    KernelModule *module = &kernel->modules.items[symbol->size];
    uint64_t base = module->end != 0 ? module->text_start : symbol->start;
    interner->module = TRY(add_module(kernel, module, interner->catalog));
    Location location = {.offset = runtime_address - symbol->start};
    location.symbol = TRY(
        interner_add_symbol(interner, symbol->start - base, size, &(SourceFrame){name, "", 0}, ""));
    return catalog_add_location(interner->catalog, &location, NULL);
}

/*
 * BPF programs and trampolines come and go anywhere else. They may lie between the parts of a
 * module, so there the address must be between two of its symbols that are close.
 */
static bool is_kernel_or_module_text(const Kernel *kernel, uint64_t runtime_address)
{
    const KernelModule *core = kernel->modules.items;
    if (runtime_address >= core->text_start && runtime_address < core->end)
        return true;
    size_t rank = spans_rank(&kernel->symbols, runtime_address);
    if (rank == 0 || rank == kernel->symbols.count)
        return false;
    const Span *before = &kernel->symbols.items[rank - 1], *after = before + 1;
    return before->size > 0 && before->size == after->size &&
           kernel->modules.items[before->size].end != 0 &&
           after->start - before->start <= FUNCTION_MAX_BYTES;
}

static int symbolize_all(Kernel *kernel, const uint64_t *runtime_addresses, size_t count,
                         Catalog *catalog, uint32_t *out_locations)
{
    CLEANUP(interner_deinit) Interner interner = {.catalog = catalog};
    for (size_t i = 0; i < count; i++)
        out_locations[i] = TRY(symbolize_address(kernel, &interner, runtime_addresses[i]));
    return 0;
}

static bool can_use_cached_table(const Kernel *kernel, const uint64_t *addresses, size_t count)
{
    bool can = !cache_file_has_changed(&kernel->cache);
    for (size_t i = 0; can && !kernel->is_current && i < count; i++)
        can = is_kernel_or_module_text(kernel, addresses[i]);
    return can;
}

int kernel_symbolize(Kernel *kernel, const uint64_t *runtime_addresses, size_t count,
                     Catalog *catalog, uint32_t *out_locations)
{
    if (kernel->cache.is_open) {
        if (can_use_cached_table(kernel, runtime_addresses, count)) {
            TRY(symbolize_all(kernel, runtime_addresses, count, catalog, out_locations));
            if (!cache_file_has_changed(&kernel->cache))
                return 0;
        }
        Kernel *fresh;
        TRY(read_and_cache(&fresh, kernel->finder, kernel->fingerprint));
        forget_table(kernel);
        *kernel = *fresh;
        free(fresh);
    }
    return symbolize_all(kernel, runtime_addresses, count, catalog, out_locations);
}
