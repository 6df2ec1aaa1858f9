#include "daemon/windows/review.h"

#include <stdio.h>

void review_names(Window *window, const Files *files, bool thorough)
{
    VEC_FOREACH (id, &window->spooled.unnamed) {
        const File *file = files_get(files, window->sites->all.items[*id].key.file);
        if (file && files_is_reachable(files, file) &&
            (thorough || file->kind != FILE_JIT || file->references == 0))
            offset_table_want_name(window->sites, *id);
    }
}

bool review_awaits_names(const Window *window)
{
    VEC_FOREACH (id, &window->spooled.unnamed)
        if (window->sites->all.items[*id].name_asked)
            return true;
    return false;
}

/*
 * Each review goes over all sites again, and the way from one to its symbol is three cache misses.
 */
static int note_symbols(Window *window)
{
    TRY(VEC_EXTEND(&window->symbols, window->counts.sites.count));
    for (size_t i = 0; i < window->symbols.count; i++) {
        uint32_t *noted = &window->symbols.items[i];
        const Symbol *symbol =
            *noted ? NULL : offset_table_symbol(window->sites, window->counts.sites.items[i]);
        if (symbol)
            *noted = (uint32_t)(symbol - window->sites->catalog.symbols.items) + 1;
    }
    return 0;
}

/* SIZE_MAX for a site that had no name at the last note_symbols(). */
static size_t symbol_position(const Window *window, size_t ordinal)
{
    return (size_t)window->symbols.items[ordinal] - 1;
}

/* Per symbol. */
typedef struct Heat {
    uint64_t samples;
    bool listed;
} Heat;

static void list_as_hot(Window *window, size_t ordinal, Heat *heat)
{
    uint32_t site = window->counts.sites.items[ordinal];
    if (!heat->listed && VEC_PUSH(&window->hot_sites, site) == 0)
        offset_table_want_code(window->sites, site);
    heat->listed = true;
}

static void list_hot_of_event(Window *window, const U64Vec *own_samples, Heat *heats)
{
    uint64_t total = 0;
    for (size_t i = 0; i < own_samples->count; i++) {
        size_t symbol = own_samples->items[i] > 0 ? symbol_position(window, i) : SIZE_MAX;
        total += own_samples->items[i];
        if (symbol != SIZE_MAX)
            heats[symbol].samples += own_samples->items[i];
    }
    /* From the newest site, as its file is the likeliest to be there still. */
    for (size_t i = own_samples->count; i-- > 0;) {
        size_t symbol = own_samples->items[i] > 0 ? symbol_position(window, i) : SIZE_MAX;
        if (symbol != SIZE_MAX && spool_is_hot(TAKE(heats[symbol].samples), total))
            list_as_hot(window, i, &heats[symbol]);
    }
}

void review_code(Window *window, BytesPolicy policy)
{
    AUTO_FREE Heat *heats =
        policy == BYTES_NONE ? NULL : calloc(window->sites->catalog.symbols.count, sizeof(*heats));
    if (!heats || note_symbols(window) < 0)
        return;
    window->hot_sites.count = 0;
    if (policy == BYTES_HOT) {
        for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++)
            list_hot_of_event(window, &window->counts.own_samples[event], heats);
        return;
    }
    for (size_t i = window->counts.sites.count; i-- > 0;) {
        size_t symbol = symbol_position(window, i);
        if (symbol != SIZE_MAX)
            list_as_hot(window, i, &heats[symbol]);
    }
}

typedef struct Unnamed {
    const char *module, *build_id;
    uint64_t samples;
} Unnamed;

typedef VEC(Unnamed) UnnamedList;

/* The list is searched in turn; further ones count in the total only. */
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

static void review_site(const Window *window, const Files *files, size_t ordinal, uint64_t samples,
                        RecordingStats *stats, UnnamedList *list)
{
    uint32_t id = window->counts.sites.items[ordinal];
    size_t position = symbol_position(window, ordinal);
    const Catalog *catalog = &window->sites->catalog;
    const ModuleOffset *site = &window->sites->all.items[id];
    const Symbol *symbol = position == SIZE_MAX ? NULL : &catalog->symbols.items[position];
    if (id == OFFSET_EXCLUDED || (!symbol && site->name_asked))
        return;
    if (symbol && symbol->resolved) {
        stats->named_samples += samples;
        return;
    }

    const File *file = symbol ? NULL : files_get(files, site->key.file);
    Unnamed unnamed = {file ? file->name : NAME_UNKNOWN, "", samples};
    if (symbol) {
        const Module *module = &catalog->modules.items[symbol->module];
        unnamed = (Unnamed){catalog_text(catalog, module->name),
                            catalog_text(catalog, module->build_id), samples};
    }
    stats->unnamed_samples += samples;
    add_unnamed(list, unnamed);
}

void review_unnamed(Window *window, const Files *files, RecordingStats *stats)
{
    if (note_symbols(window) < 0)
        return;
    AUTO_VEC UnnamedList list = {0};
    stats->named_samples = stats->unnamed_samples = 0;
    for (size_t event = 0; event < RECORDING_MAX_EVENTS; event++) {
        const U64Vec *own_samples = &window->counts.own_samples[event];
        for (size_t i = 0; i < own_samples->count; i++)
            if (own_samples->items[i] > 0)
                review_site(window, files, i, own_samples->items[i], stats, &list);
    }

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
