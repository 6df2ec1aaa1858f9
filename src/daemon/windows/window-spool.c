/* Writes a window's chunks; see common/spool/format.h. */
#include "common/spool/format.h"
#include "daemon/windows/window.h"

typedef struct Chunk {
    Window *window;
    const Files *files;
    Buffer *definitions;
    Buffer counts;
    U32Vec unnamed; /* what will be left */
    U32Vec coded;   /* the symbols whose code it holds */
} Chunk;

static void chunk_deinit(Chunk *chunk)
{
    buffer_deinit(&chunk->counts);
    VEC_DEINIT(&chunk->unnamed);
    VEC_DEINIT(&chunk->coded);
}

static int write_late_names(Chunk *chunk)
{
    Window *window = chunk->window;
    VEC_FOREACH (id, &window->spooled.unnamed) {
        const ModuleOffset *site = &window->sites->all.items[*id];
        if (site->location != NO_LOCATION) {
            int location = TRY(catalog_encode_location(&window->spooled.catalog, site->location,
                                                       chunk->definitions));
            BUFFER_PUT_NUMBERS(chunk->definitions, SPOOL_OFFSET_NAME,
                               counts_ordinal(&window->counts, *id), location);
        } else if (site->name_asked || files_get(chunk->files, site->key.file)) {
            TRY(VEC_PUSH(&chunk->unnamed, *id));
        }
    }
    return 0;
}

static int write_unnamed_site(Chunk *chunk, uint32_t id)
{
    Window *window = chunk->window;
    const ModuleOffset *site = &window->sites->all.items[id];
    const File *file = files_get(chunk->files, site->key.file);
    StringId name = TRY(strings_add(&window->sites->catalog.strings, file ? file->name : NULL));
    int module = TRY(catalog_encode_string(&window->spooled.catalog, name, chunk->definitions));

    /* A kernel address would give away where the kernel was loaded. */
    bool keeps_offset = file && file->kind != FILE_KERNEL;
    BUFFER_PUT_NUMBERS(chunk->definitions, SPOOL_UNNAMED_OFFSET, module,
                       keeps_offset ? site->key.offset : 0);
    return VEC_PUSH(&chunk->unnamed, id);
}

static int write_new_sites(Chunk *chunk)
{
    Window *window = chunk->window;
    for (size_t i = window->spooled.sites; i < window->counts.sites.count; i++) {
        uint32_t id = window->counts.sites.items[i];
        uint32_t location = window->sites->all.items[id].location;
        if (location == NO_LOCATION) {
            TRY(write_unnamed_site(chunk, id));
            continue;
        }
        int ordinal =
            TRY(catalog_encode_location(&window->spooled.catalog, location, chunk->definitions));
        BUFFER_PUT_NUMBERS(chunk->definitions, SPOOL_OFFSET, ordinal);
    }
    return 0;
}

static int write_code(Chunk *chunk)
{
    Window *window = chunk->window;
    const Catalog *catalog = &window->sites->catalog;
    TRY(VEC_EXTEND(&window->spooled.has_code, catalog->symbols.count));
    VEC_FOREACH (id, &window->hot_sites) {
        const Symbol *symbol = offset_table_symbol(window->sites, *id);
        uint32_t position = (uint32_t)(symbol - catalog->symbols.items);
        if (!symbol->code || window->spooled.has_code.items[position])
            continue;
        TRY(catalog_encode_code(&window->spooled.catalog, position, chunk->definitions));
        TRY(VEC_PUSH(&chunk->coded, position));
    }
    return 0;
}

static void write_counts(const Window *window, Buffer *out)
{
    const Counts *counts = &window->counts;
    for (size_t i = window->spooled.stacks; i < counts->stacks.count; i++) {
        const Stack *stack = &counts->stacks.items[i];
        BUFFER_PUT_NUMBERS(out, SPOOL_STACK, stack->truncated, stack->depth);
        uint64_t ordinals[STACK_MAX_FRAMES];
        const uint32_t *sites = &counts->frames.items[stack->first_frame];
        for (uint32_t frame = 0; frame < stack->depth; frame++)
            ordinals[frame] = counts_ordinal(counts, sites[frame]);
        buffer_put_numbers(out, ordinals, stack->depth);
    }
    VEC_FOREACH (row, &counts->rows)
        BUFFER_PUT_NUMBERS(out, SPOOL_ENTRY, row->key.task, row->key.stack, row->key.event,
                           row->key.cpu + 1, row->key.second_plus_one, row->count.samples,
                           row->count.weight);

    for (size_t i = 0; i < window->meters.count; i++) {
        const Meter *meter = &window->meters.items[i];
        if (i >= window->spooled.meters || meter->samples || meter->lost || meter->throttled)
            BUFFER_PUT_NUMBERS(out, SPOOL_CPU, meter->label.event, meter->label.cpu,
                               meter->label.pmc, meter->samples, meter->lost, meter->throttled);
    }
}

static int send_chunk(Chunk *chunk, Pool *pool, uint64_t until_ns, bool last)
{
    Window *window = chunk->window;
    TRY(write_late_names(chunk));
    TRY(write_new_sites(chunk));
    TRY(write_code(chunk));
    if (window->reduction != window->spooled.reduction)
        BUFFER_PUT_NUMBERS(chunk->definitions, SPOOL_REDUCED, window->reduction);
    write_counts(window, &chunk->counts);
    TRY(buffer_status(chunk->definitions));
    TRY(buffer_status(&chunk->counts));
    if (!last && chunk->definitions->size == 0 && chunk->counts.size == 0)
        return 0;

    CLEANUP(buffer_deinit) Buffer bytes = {0};
    if (window->spooled.chunks == 0)
        spool_put_preamble(&bytes);
    spool_put_chunk(
        &bytes, &(SpoolChunk){
                    .definitions = cursor_of(chunk->definitions->data, chunk->definitions->size),
                    .counts = cursor_of(chunk->counts.data, chunk->counts.size),
                    .end_ns = until_ns + window->epoch_ns,
                    .last = last,
                });
    TRY(buffer_status(&bytes));
    size_t size = bytes.size;
    TRY(spool_file_append(window->file, pool, &bytes, last));
    window->spooled.chunks++;
    window->spooled.bytes += size;
    return 0;
}

static void note_as_spooled(Chunk *chunk)
{
    Window *window = chunk->window;
    Spooled *spooled = &window->spooled;
    spooled->sites = window->counts.sites.count;
    spooled->stacks = window->counts.stacks.count;
    spooled->meters = window->meters.count;
    spooled->reduction = window->reduction;
    VEC_DEINIT(&spooled->unnamed);
    spooled->unnamed = TAKE(chunk->unnamed);
    VEC_FOREACH (symbol, &chunk->coded)
        spooled->has_code.items[*symbol] = true;
    VEC_FOREACH (meter, &window->meters)
        *meter = (Meter){.label = meter->label,
                         .spooled = meter->spooled + meter->samples + meter->lost};
    counts_clear_rows(&window->counts);
    buffer_truncate(&window->definitions, 0);
}

int window_spool(Window *window, const Files *files, Pool *pool, uint64_t until_ns, bool last)
{
    CLEANUP(chunk_deinit)
    Chunk chunk = {.window = window, .files = files, .definitions = &window->definitions};
    CatalogMark mark = catalog_encoder_mark(&window->spooled.catalog);
    size_t definitions_size = window->definitions.size;

    int r = send_chunk(&chunk, pool, until_ns, last);
    if (r < 0) {
        catalog_encoder_rewind(&window->spooled.catalog, mark);
        buffer_truncate(&window->definitions, definitions_size);
        return r;
    }
    note_as_spooled(&chunk);
    return 0;
}
