#include "daemon/windows/window-symbols.h"

#include <stdio.h>

/* Finding the symbol of an offset takes three cache misses, so it is done once. */
static int cache_symbols(Window *window)
{
    TRY(VEC_EXTEND(&window->symbols, window->used_offsets.count));
    for (size_t i = 0; i < window->symbols.count; i++) {
        uint32_t *cached = &window->symbols.items[i];
        const Symbol *symbol =
            *cached ? NULL : offset_table_symbol(window->offsets, window->used_offsets.items[i]);
        if (symbol)
            *cached = (uint32_t)(symbol - window->offsets->catalog.symbols.items) + 1;
    }
    return 0;
}

/* SIZE_MAX for an offset that had no name at the last cache_symbols(). */
static size_t symbol_position(const Window *window, size_t ordinal)
{
    return (size_t)window->symbols.items[ordinal] - 1;
}

typedef struct SymbolSamples {
    uint64_t samples;
    bool listed;
} SymbolSamples;

static void list_as_hot(Window *window, size_t ordinal, SymbolSamples *symbol)
{
    uint32_t id = window->used_offsets.items[ordinal];
    if (!symbol->listed && VEC_PUSH(&window->hot_offsets, id) == 0)
        offset_table_want_code(window->offsets, id);
    symbol->listed = true;
}

static void list_hot_of_event(Window *window, const U64Vec *own_samples, SymbolSamples *symbols)
{
    uint64_t total = 0;
    for (size_t i = 0; i < own_samples->count; i++) {
        size_t symbol = own_samples->items[i] > 0 ? symbol_position(window, i) : SIZE_MAX;
        total += own_samples->items[i];
        if (symbol != SIZE_MAX)
            symbols[symbol].samples += own_samples->items[i];
    }
    /* From the newest offset, as its file is the likeliest to be there still. */
    for (size_t i = own_samples->count; i-- > 0;) {
        size_t symbol = own_samples->items[i] > 0 ? symbol_position(window, i) : SIZE_MAX;
        if (symbol != SIZE_MAX && spool_is_hot(TAKE(symbols[symbol].samples), total))
            list_as_hot(window, i, &symbols[symbol]);
    }
}

void window_want_hot_code(Window *window, BytesPolicy policy)
{
    AUTO_FREE SymbolSamples *symbols =
        policy == BYTES_NONE ? NULL
                             : calloc(window->offsets->catalog.symbols.count, sizeof(*symbols));
    if (!symbols || cache_symbols(window) < 0)
        return;
    window->hot_offsets.count = 0;
    if (policy == BYTES_HOT) {
        for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++)
            list_hot_of_event(window, &window->own_samples[event], symbols);
        return;
    }
    for (size_t i = window->used_offsets.count; i-- > 0;) {
        size_t symbol = symbol_position(window, i);
        if (symbol != SIZE_MAX)
            list_as_hot(window, i, &symbols[symbol]);
    }
}

typedef struct Unnamed {
    const char *module, *build_id;
    uint64_t samples;
} Unnamed;

typedef VEC(Unnamed) UnnamedList;

/* The list is searched linearly. Modules beyond this count only in the total. */
enum { UNNAMED_MODULES_MAX = 256 };

static void add_unnamed(UnnamedList *list, Unnamed added)
{
    VEC_FOREACH (known, list)
        if (text_equal(known->module, added.module) &&
            text_equal(known->build_id, added.build_id)) {
            known->samples += added.samples;
            return;
        }
    if (list->count < UNNAMED_MODULES_MAX)
        (void)VEC_PUSH(list, added);
}

static int compare_unnamed(const void *a, const void *b)
{
    return COMPARE(((const Unnamed *)b)->samples, ((const Unnamed *)a)->samples);
}

static void count_offset(const Window *window, const Files *files, size_t ordinal, uint64_t samples,
                         RecordingStats *stats, UnnamedList *list)
{
    uint32_t id = window->used_offsets.items[ordinal];
    size_t position = symbol_position(window, ordinal);
    const Catalog *catalog = &window->offsets->catalog;
    const ModuleOffset *offset = &window->offsets->all.items[id];
    const Symbol *symbol = position == SIZE_MAX ? NULL : &catalog->symbols.items[position];
    if (id == OFFSET_EXCLUDED || (!symbol && offset->name_requested))
        return;
    if (symbol && symbol->resolved) {
        stats->named_samples += samples;
        return;
    }

    const File *file = symbol ? NULL : files_get(files, offset->key.file);
    Unnamed unnamed = {file ? file->name : NAME_UNKNOWN, "", samples};
    if (symbol) {
        const Module *module = &catalog->modules.items[symbol->module];
        unnamed = (Unnamed){catalog_text(catalog, module->name),
                            catalog_text(catalog, module->build_id), samples};
    }
    stats->unnamed_samples += samples;
    add_unnamed(list, unnamed);
}

void window_count_unnamed(Window *window, const Files *files, RecordingStats *stats)
{
    if (cache_symbols(window) < 0)
        return;
    AUTO_VEC UnnamedList list = {0};
    stats->named_samples = stats->unnamed_samples = 0;
    const U64Vec *samples = &window->shown_samples;
    for (size_t i = 0; i < samples->count; i++)
        if (samples->items[i] > 0)
            count_offset(window, files, i, samples->items[i], stats, &list);

    VEC_SORT(&list, compare_unnamed);
    memset(stats->unnamed, 0, sizeof(stats->unnamed));
    for (size_t i = 0; i < MIN(list.count, ARRAY_LEN(stats->unnamed)); i++) {
        snprintf(stats->unnamed[i].module, sizeof(stats->unnamed[i].module), "%s",
                 list.items[i].module);
        snprintf(stats->unnamed[i].build_id, sizeof(stats->unnamed[i].build_id), "%s",
                 list.items[i].build_id);
        stats->unnamed[i].samples = list.items[i].samples;
    }
}
