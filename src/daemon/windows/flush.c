#include "daemon/windows/flush.h"

#include <sys/utsname.h>

#include "common/spool/format.h"
#include "daemon/windows/stack-numbers.h"

int spool_header_init(SpoolHeader *header, const MachineIds *ids, const RecordingOptions *options,
                      const EventInfo *events, size_t event_count)
{
    *header = (SpoolHeader){.bytes = options->bytes, .ids = *ids};
    Buffer *out = &header->records;
    VEC_FOREACH (label, &options->labels) {
        size_t key_length = strcspn(*label, "=");
        size_t start = tlv_begin(out, SPOOL_LABEL);
        buffer_put_blob(out, *label, key_length);
        buffer_put_text(out, *label + key_length + ((*label)[key_length] != '\0'));
        tlv_end(out, start);
    }
    for (size_t i = 0; i < event_count; i++) {
        size_t start = tlv_begin(out, SPOOL_EVENT);
        buffer_put_text(out, events[i].name);
        buffer_put_text(out, events[i].unit);
        BUFFER_PUT_NUMBERS(out, events[i].frequency_hz, events[i].period);
        tlv_end(out, start);
    }
    return buffer_status(out);
}

void spool_header_deinit(SpoolHeader *header)
{
    buffer_deinit(&header->records);
}

int window_define_source(Window *window, const SpoolHeader *header)
{
    /* A host often gets its name only after the daemon has started, so it is read each time. */
    struct utsname system = {0};
    uname(&system);

    Buffer *out = &window->definitions;
    size_t start = tlv_begin(out, SPOOL_ORIGIN);
    BUFFER_PUT_NUMBERS(out, window->sequence, window->start_ns + window->epoch_ns, header->bytes);
    buffer_put_text(out, system.nodename);
    buffer_put_text(out, header->ids.machine_id);
    buffer_put_text(out, header->ids.boot_id);
    buffer_put_text(out, system.release);
    buffer_put_text(out, system.machine);
    tlv_end(out, start);
    tlv_end(out, tlv_begin(out, SPOOL_CLOCK_SECONDS));
    buffer_append(out, header->records.data, header->records.size);
    return buffer_status(out);
}

int window_define_waiting(Window *window, uint64_t frequency_hz)
{
    Buffer *out = &window->definitions;
    size_t size_before = out->size;
    TLV_PUT_NUMBERS(out, SPOOL_WAITING, frequency_hz);
    if (out->failed) {
        buffer_truncate(out, size_before);
        return -ENOMEM;
    }
    window->has_waiting = true;
    return 0;
}

static bool is_spooled(const Window *window, const SpooledRevision *spooled, uint32_t revision)
{
    return spooled->window == window->id && spooled->revision == revision;
}

static bool has_cgroup(const Window *window, const SpooledRevision *spooled, StringId cgroup)
{
    return spooled->window == window->id && spooled->cgroup == cgroup;
}

int window_define_thread(Window *window, ProcessImage *image, Task *task, StringId cgroup)
{
    Buffer *out = &window->definitions;
    size_t size_before = out->size;
    bool writes_process = !is_spooled(window, &image->spooled, image->revision) ||
                          !(has_cgroup(window, &task->spooled, cgroup) ||
                            has_cgroup(window, &image->spooled, cgroup));
    if (writes_process) {
        size_t start = tlv_begin(out, SPOOL_PROCESS);
        BUFFER_PUT_NUMBERS(out, image->id, MAX(image->pid, 0), image->started_ns);
        buffer_put_text(out, image->name);
        buffer_put_text(out, image->exe ? image->exe : "");
        buffer_put_text(out, strings_get(&window->cgroups, cgroup));
        buffer_put_number(out, cgroup);
        tlv_end(out, start);
    }
    if (!is_spooled(window, &task->spooled, task->revision)) {
        size_t start = tlv_begin(out, SPOOL_THREAD);
        BUFFER_PUT_NUMBERS(out, task->id, image->id, MAX(task->tid, 0));
        buffer_put_text(out, task->name);
        tlv_end(out, start);
    }
    bool is_new = image->spooled.window != window->id;
    if (out->failed || (is_new && window_lineage_add(&window->lineage, image) < 0)) {
        buffer_truncate(out, size_before);
        return -ENOMEM;
    }
    if (writes_process)
        image->spooled = (SpooledRevision){window->id, image->revision, cgroup};
    task->spooled = (SpooledRevision){window->id, task->revision, cgroup};
    return 0;
}

typedef struct Chunk {
    Window *window;
    const Files *files;
    Buffer *definitions;
    Buffer counts;
    U32Vec unnamed;   /* the offsets that will still lack a name */
    U32Vec with_code; /* the symbols whose machine code is in this chunk */
} Chunk;

static void chunk_deinit(Chunk *chunk)
{
    buffer_deinit(&chunk->counts);
    VEC_DEINIT(&chunk->unnamed);
    VEC_DEINIT(&chunk->with_code);
}

static int write_late_names(Chunk *chunk)
{
    Window *window = chunk->window;
    VEC_FOREACH (id, &window->spooled.unnamed) {
        const ModuleOffset *offset = &window->offsets->all.items[*id];
        if (offset->location != NO_LOCATION) {
            int location = TRY(catalog_encode_location(&window->spooled.catalog, offset->location,
                                                       chunk->definitions));
            TLV_PUT_NUMBERS(chunk->definitions, SPOOL_OFFSET_NAME, window_ordinal(window, *id),
                            location);
        } else if (offset->name_requested || files_get(chunk->files, offset->key.file)) {
            TRY(VEC_PUSH(&chunk->unnamed, *id));
        }
    }
    return 0;
}

static int write_unnamed_offset(Chunk *chunk, uint32_t id)
{
    Window *window = chunk->window;
    const ModuleOffset *offset = &window->offsets->all.items[id];
    const File *file = files_get(chunk->files, offset->key.file);
    StringId name = TRY(strings_add(&window->offsets->catalog.strings, file ? file->name : NULL));
    int module = TRY(catalog_encode_string(&window->spooled.catalog, name, chunk->definitions));

    /* A kernel address would give away where the kernel was loaded. A script has none. */
    bool keeps_offset = file && file->kind != FILE_KERNEL && file->kind != FILE_SCRIPTS;
    TLV_PUT_NUMBERS(chunk->definitions, SPOOL_UNNAMED_OFFSET, module,
                    keeps_offset ? offset->key.offset : 0);
    return VEC_PUSH(&chunk->unnamed, id);
}

static int write_new_offsets(Chunk *chunk)
{
    Window *window = chunk->window;
    for (size_t i = window->spooled.offsets; i < window->used_offsets.count; i++) {
        uint32_t id = window->used_offsets.items[i];
        uint32_t location = window->offsets->all.items[id].location;
        if (location == NO_LOCATION) {
            TRY(write_unnamed_offset(chunk, id));
            continue;
        }
        int ordinal =
            TRY(catalog_encode_location(&window->spooled.catalog, location, chunk->definitions));
        TLV_PUT_NUMBERS(chunk->definitions, SPOOL_OFFSET, ordinal);
    }
    return 0;
}

static int write_code(Chunk *chunk)
{
    Window *window = chunk->window;
    const Catalog *catalog = &window->offsets->catalog;
    TRY(VEC_EXTEND(&window->spooled.has_code, catalog->symbols.count));
    VEC_FOREACH (id, &window->hot_offsets) {
        const Symbol *symbol = offset_table_symbol(window->offsets, *id);
        uint32_t position = (uint32_t)(symbol - catalog->symbols.items);
        if (!symbol->code || window->spooled.has_code.items[position])
            continue;
        TRY(catalog_encode_code(&window->spooled.catalog, position, chunk->definitions));
        TRY(VEC_PUSH(&chunk->with_code, position));
    }
    return 0;
}

static int write_unsampled(Chunk *chunk)
{
    const Window *window = chunk->window;
    if (cpuset_count(&window->unsampled) == window->spooled.unsampled)
        return 0;
    CLEANUP(buffer_deinit) Buffer list = {0};
    cpuset_format(&window->unsampled, &list);
    size_t start = tlv_begin(chunk->definitions, SPOOL_NO_COUNTER);
    buffer_put_text(chunk->definitions, buffer_text(&list));
    tlv_end(chunk->definitions, start);
    return buffer_status(&list);
}

static void write_new_targets(Chunk *chunk)
{
    const Strings *targets = &chunk->window->targets;
    for (size_t id = chunk->window->spooled.targets + 1; id < strings_count(targets); id++) {
        size_t start = tlv_begin(chunk->definitions, SPOOL_WAIT_TARGET);
        buffer_put_text(chunk->definitions, strings_get(targets, (StringId)id));
        tlv_end(chunk->definitions, start);
    }
}

static void write_entry(const WindowEntry *entry, uint32_t stack, Buffer *out)
{
    const WindowEntryKey *key = &entry->key;
    if (key->event == RECORDING_EVENT_WAITING)
        TLV_PUT_NUMBERS(out, SPOOL_WAIT, key->task, stack, key->state.task, key->state.syscall,
                        key->state.file_type, key->state.flags, key->target, key->second_plus_one,
                        entry->count.samples, entry->count.weight, key->cgroup);
    else
        TLV_PUT_NUMBERS(out, SPOOL_ENTRY, key->task, stack, key->event, key->cpu + 1,
                        key->second_plus_one, entry->count.samples, entry->count.weight,
                        key->cgroup);
}

static void write_loss(const Loss *loss, Buffer *out)
{
    bool of_waits = loss->key.event == RECORDING_EVENT_WAITING;
    size_t start = tlv_begin(out, of_waits ? SPOOL_WAIT_LOSS : SPOOL_LOSS);
    if (!of_waits)
        buffer_put_number(out, loss->key.event);
    BUFFER_PUT_NUMBERS(out, loss->key.idle,
                       loss->key.second == SECOND_UNKNOWN ? 0 : loss->key.second + 1, loss->samples,
                       loss->throttled_ns, loss->weight);
    tlv_end(out, start);
}

static void write_new_stacks(const Window *window, Buffer *out)
{
    size_t written = window->spooled.distinct_stacks;
    for (size_t i = window->spooled.stacks; i < window->stacks.count; i++) {
        if (window->stack_numbers.items[i] < written)
            continue;
        written++;
        const Stack *stack = &window->stacks.items[i];
        size_t start = tlv_begin(out, SPOOL_STACK);
        BUFFER_PUT_NUMBERS(out, stack->truncated, stack->depth);
        uint64_t ordinals[STACK_MAX_FRAMES];
        const uint32_t *frames = &window->frames.items[stack->first_frame];
        for (uint32_t frame = 0; frame < stack->depth; frame++)
            ordinals[frame] = window_ordinal(window, frames[frame]);
        buffer_put_numbers(out, ordinals, stack->depth);
        tlv_end(out, start);
    }
}

static void write_counts(const Window *window, Buffer *out)
{
    if (window->pending_samples > 0)
        TLV_PUT_NUMBERS(out, SPOOL_PENDING, window->oldest_pending_ns + window->epoch_ns);
    write_new_stacks(window, out);
    VEC_FOREACH (entry, &window->entries)
        write_entry(entry, window->stack_numbers.items[entry->key.stack], out);

    for (size_t i = 0; i < window->rings.count; i++) {
        const RingCounts *ring = &window->rings.items[i];
        if (i >= window->spooled.rings || ring->samples || ring->lost || ring->throttled)
            TLV_PUT_NUMBERS(out, SPOOL_CPU, ring->label.event, ring->label.cpu, ring->label.pmc,
                            ring->samples, ring->lost, ring->throttled);
    }
    VEC_FOREACH (loss, &window->losses)
        write_loss(loss, out);
    buffer_append(out, window->usage.data, window->usage.size);
}

static int send_chunk(Chunk *chunk, Pool *pool, uint64_t until_ns, bool last)
{
    Window *window = chunk->window;
    TRY(window_number_stacks(window));
    TRY(write_late_names(chunk));
    TRY(write_new_offsets(chunk));
    TRY(write_code(chunk));
    TRY(write_unsampled(chunk));
    write_new_targets(chunk);
    if (window->reduction != window->spooled.reduction)
        TLV_PUT_NUMBERS(chunk->definitions, SPOOL_REDUCED, window->reduction);
    if (window->budget_level != window->spooled.budget_level)
        TLV_PUT_NUMBERS(chunk->definitions, SPOOL_BUDGET_LEVEL, window->budget_level);
    if (window->runtimes != window->spooled.runtimes)
        TLV_PUT_NUMBERS(chunk->definitions, SPOOL_RUNTIMES, window->runtimes);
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
    spooled->offsets = window->used_offsets.count;
    spooled->stacks = window->stacks.count;
    spooled->distinct_stacks = window->distinct_stacks;
    spooled->rings = window->rings.count;
    spooled->targets = strings_count(&window->targets) - 1;
    spooled->unsampled = cpuset_count(&window->unsampled);
    spooled->reduction = window->reduction;
    spooled->budget_level = window->budget_level;
    spooled->runtimes = window->runtimes;
    VEC_DEINIT(&spooled->unnamed);
    spooled->unnamed = TAKE(chunk->unnamed);
    VEC_FOREACH (symbol, &chunk->with_code)
        spooled->has_code.items[*symbol] = true;
    VEC_FOREACH (ring, &window->rings)
        *ring = (RingCounts){.label = ring->label,
                             .flushed_samples = ring->flushed_samples + ring->samples,
                             .flushed_lost = ring->flushed_lost + ring->lost};
    window->losses.count = 0;
    buffer_deinit(&window->usage);
    window_clear_entries(window, chunk->files);
    buffer_deinit(&window->definitions);
}

int window_flush(Window *window, const Files *files, Pool *pool, uint64_t until_ns, bool last)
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
