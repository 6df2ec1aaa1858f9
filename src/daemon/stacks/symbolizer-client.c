#include "daemon/stacks/symbolizer-client.h"

#include "common/base/clock.h"
#include "common/base/sort.h"
#include "daemon/processes/jit-time.h"
#include "daemon/stacks/runtime-lookups.h"

/* Small enough that a symbolizer that keeps answering is not taken for one that hangs. */
enum { LOOKUP_MAX_OFFSETS = 2048 };

#define UNUSABLE_NS (10 * NS_PER_S) /* a failed file gives no rules, and a runtime no names */
#define SETTLED_KNOWN_NS (20 * NS_PER_S)
#define SETTLED_UNCHANGED_NS (600 * NS_PER_S)
#define CANCEL_GRACE_NS (10 * NS_PER_S)
#define CLOSE_GRACE_NS (200 * NS_PER_MS)
enum { CLOSERS_MAX = 64 }; /* with this many stalled, further files stay open */

typedef struct Lookup Lookup;

typedef struct LookupKind {
    int (*ask)(Lookup *lookup); /* on the queue's thread */
    void (*take_answer)(Lookup *lookup, File *file /* or NULL */);
    void (*release)(OffsetTable *table, uint32_t id); /* so that it can be queued again */
    bool needs_mapped_file;
} LookupKind;

/* One request to a symbolizer, about some offsets of one file. */
struct Lookup {
    Job job;
    const LookupKind *kind;
    SymbolizerClient *client;
    RequestQueue *counted_in; /* it runs there too, unless it is for a runtime */
    Symbolizer *symbolizer;
    Offsets offsets;
    OffsetTable *table;
    uint32_t file, scripts; /* ids; the second may be 0 */
    int error;
    FileProblem problem; /* of a lookup of names */

    U32Vec ids;
    VEC(CodeRange) ranges; /* in place of offsets, for code */

    Catalog catalog;
    U32Vec locations;
    VEC(UnwindRow) rules;
    Buffer code;
    VEC(bool) has_code;
};

static int ask_names(Lookup *lookup)
{
    TRY(VEC_EXTEND(&lookup->locations, lookup->offsets.count));
    return symbolizer_name(lookup->symbolizer, &lookup->offsets, &lookup->catalog,
                           lookup->locations.items);
}

static void take_names(Lookup *lookup, File *file)
{
    const Catalog *answers = &lookup->catalog;
    CLEANUP(catalog_import_deinit)
    CatalogImport import = {.to = &lookup->table->catalog, .from = answers};
    for (size_t i = 0; i < lookup->ids.count; i++) {
        /* A JIT may write its map later, and a runtime change as it is read, so a gap is not final.
         */
        uint32_t answer = lookup->locations.items[i];
        if (file && file_is_of_one_process(file) &&
            !answers->symbols.items[answers->locations.items[answer].symbol].resolved)
            continue;
        if (!offset_table_admit(lookup->table))
            return;
        int location = catalog_import_location(&import, answer);
        if (location >= 0)
            lookup->table->all.items[lookup->ids.items[i]].location = (uint32_t)location;
    }
}

static void release_name(OffsetTable *table, uint32_t id)
{
    table->all.items[id].name_requested = false;
}

static int ask_rules(Lookup *lookup)
{
    TRY(VEC_EXTEND(&lookup->rules, lookup->offsets.count));
    return symbolizer_find_rules(lookup->symbolizer, &lookup->offsets, lookup->rules.items);
}

static void take_rules(Lookup *lookup, UNUSED File *file)
{
    for (size_t i = 0; i < lookup->ids.count; i++)
        offset_table_set_rule(lookup->table, lookup->ids.items[i], &lookup->rules.items[i]);
}

static void release_rule(OffsetTable *table, uint32_t id)
{
    table->all.items[id].rule_requested = false;
}

static int ask_code(Lookup *lookup)
{
    VEC_FOREACH (range, &lookup->ranges)
        buffer_extend(&lookup->code, range->size);
    TRY(buffer_status(&lookup->code));
    TRY(VEC_EXTEND(&lookup->has_code, lookup->ranges.count));
    return symbolizer_read_codes(lookup->symbolizer, lookup->offsets.pinned, lookup->ranges.items,
                                 lookup->ranges.count, (uint8_t *)lookup->code.data,
                                 lookup->has_code.items);
}

static void take_code(Lookup *lookup, UNUSED File *file)
{
    Catalog *catalog = &lookup->table->catalog;
    const char *code = lookup->code.data;
    for (size_t i = 0; i < lookup->ids.count; code += lookup->ranges.items[i++].size) {
        const Symbol *symbol = offset_table_symbol(lookup->table, lookup->ids.items[i]);
        if (lookup->has_code.items[i] && offset_table_admit(lookup->table))
            catalog_set_code(catalog, (uint32_t)(symbol - catalog->symbols.items), code);
    }
}

/* Another copy of the file may have the same symbol. */
static void release_code(OffsetTable *table, uint32_t id)
{
    table->code_requested.items[offset_table_symbol(table, id) - table->catalog.symbols.items] =
        false;
}

static const LookupKind lookup_names = {ask_names, take_names, release_name, false};
static const LookupKind lookup_rules = {ask_rules, take_rules, release_rule, false};
static const LookupKind lookup_code = {ask_code, take_code, release_code, true};

static void run_lookup(Job *job)
{
    Lookup *lookup = CONTAINER_OF(job, Lookup, job);
    lookup->error = lookup->kind->ask(lookup);
    if (lookup->kind == &lookup_names && !lookup->scripts)
        lookup->problem =
            symbolizer_problem(lookup->symbolizer, lookup->offsets.pinned, lookup->error);
}

/* Names of JIT code wait for each other, but not for its rules, of which there are always more. */
static bool takes_turn(const LookupKind *kind, const File *file, const File *scripts)
{
    return kind == &lookup_names && scripts && scripts != file;
}

static void finish_lookup(Job *job)
{
    Lookup *lookup = CONTAINER_OF(job, Lookup, job);
    Files *files = lookup->client->files;
    File *file = files_get(files, lookup->file);
    File *scripts = files_get(files, lookup->scripts);
    if (lookup->error == 0)
        lookup->kind->take_answer(lookup, file);
    else if (scripts)
        scripts->unusable_until_ns = files->now_ns + UNUSABLE_NS;
    else if (file && lookup->kind == &lookup_rules)
        file->unusable_until_ns = files->now_ns + UNUSABLE_NS;

    /* A failure that is not the file's, as for lack of memory, does not show that it is sound. */
    if (lookup->kind == &lookup_names && (lookup->error == 0 || lookup->problem != PROBLEM_NONE))
        unread_files_note(&lookup->client->unread, lookup->offsets.pinned->module, lookup->problem);

    /* Code that the file does not have is not asked for again. */
    if (lookup->kind != &lookup_code || lookup->error < 0) {
        VEC_FOREACH (id, &lookup->ids)
            lookup->kind->release(lookup->table, *id);
    }
    if (file)
        file->requests--;
    if (takes_turn(lookup->kind, file, scripts))
        scripts->requests--;
    lookup->table->code_requests -= lookup->kind == &lookup_code;
    lookup->counted_in->requests--;
    lookup->counted_in->answered |=
        lookup->kind == &lookup_rules || (lookup->kind == &lookup_names && !lookup->scripts);
}

static void destroy_lookup(Job *job)
{
    Lookup *lookup = CONTAINER_OF(job, Lookup, job);
    pinned_file_unref(lookup->offsets.pinned);
    pinned_file_unref(lookup->offsets.scripts);
    offset_table_unref(lookup->table);
    VEC_DEINIT(&lookup->ids);
    free(lookup->offsets.numbers);
    free(lookup->offsets.keys);
    VEC_DEINIT(&lookup->ranges);
    free(lookup->offsets.jit.history);
    free(lookup->offsets.jit.times);
    VEC_DEINIT(&lookup->has_code);
    catalog_deinit(&lookup->catalog);
    VEC_DEINIT(&lookup->locations);
    VEC_DEINIT(&lookup->rules);
    buffer_deinit(&lookup->code);
    free(lookup);
}

static Lookup *lookup_new(const RequestQueue *queue, PinnedFile *pinned, bool quiet)
{
    Lookup *lookup = calloc(1, sizeof(*lookup));
    if (!lookup)
        return NULL;
    lookup->job = (Job){.destroy = destroy_lookup, .quiet = quiet};
    lookup->symbolizer = queue->symbolizer;
    lookup->offsets.pinned = pinned_file_ref(pinned);
    return lookup;
}

/* The history is copied, as the sampler goes on adding to it. */
static int list_jit_times(Lookup *lookup, const uint32_t *ids, size_t count)
{
    JitContext *jit = &lookup->offsets.jit;
    jit->history = TRY_ALLOC(malloc(sizeof(*jit->history)));
    jit->times = TRY_ALLOC(calloc(count, sizeof(*jit->times)));
    *jit->history = lookup->offsets.pinned->jit->history;
    for (size_t i = 0; i < count; i++)
        jit->times[i] = jit_stamp_to_time(lookup->table->all.items[ids[i]].key.jit_stamp,
                                          lookup->client->files->now_ns);
    return 0;
}

static int list_script_keys(Lookup *lookup, const uint32_t *ids, size_t count)
{
    const OffsetTable *table = lookup->table;
    ScriptKey *keys = lookup->offsets.keys = TRY_ALLOC(calloc(count, sizeof(*keys)));
    for (size_t i = 0; i < count; i++)
        keys[i] = table->script_keys.items[table->all.items[ids[i]].key.offset];
    return 0;
}

static int list_offsets(Lookup *lookup, const uint32_t *ids, size_t count)
{
    TRY(VEC_APPEND(&lookup->ids, ids, count));
    lookup->offsets.count = count;
    if (lookup->offsets.pinned->id.kind == PINNED_SCRIPTS)
        return list_script_keys(lookup, ids, count);
    uint64_t *numbers = lookup->offsets.numbers = TRY_ALLOC(calloc(count, sizeof(*numbers)));
    for (size_t i = 0; i < count; i++) {
        const ModuleOffset *offset = &lookup->table->all.items[ids[i]];
        const Symbol *symbol = offset_table_symbol(lookup->table, ids[i]);
        if (lookup->kind == &lookup_code)
            TRY(VEC_PUSH(&lookup->ranges, (CodeRange){symbol->address, symbol->size}));
        else if (lookup->kind == &lookup_rules && (offset->rule.flags & UNWIND_IN_CALL))
            numbers[i] = offset->key.offset | OFFSET_IN_CALL;
        else
            numbers[i] = offset->key.offset;
    }
    return lookup->offsets.pinned->jit ? list_jit_times(lookup, ids, count) : 0;
}

/* What the lookups of one call have in common. */
typedef struct Batch {
    SymbolizerClient *client;
    const LookupKind *kind;
    RequestQueue *queue;
    OffsetTable *table;
    bool quiet;
    bool may_postpone;
} Batch;

/*
 * Whether a file is sure to have the same names a while later. Nothing that is still mapped is
 * closed, unless descriptors are short, and only what is being worked on is rewritten in place.
 */
static bool is_settled(const Files *files, const File *file)
{
    if (!file || !file->pinned || file->references == 0 || !files_may_open_early(files) ||
        file->seen_ns + SETTLED_KNOWN_NS > files->now_ns)
        return false;
    return file->kind == FILE_KERNEL || file->kind == FILE_VDSO ||
           (file->kind == FILE_MAPPED &&
            file->pinned->id.changed_ns + SETTLED_UNCHANGED_NS < realtime_ns());
}

static bool try_to_postpone(const Batch *batch, File *file)
{
    const Files *files = batch->client->files;
    if (!batch->may_postpone || !is_settled(files, file))
        return false;
    file->postponed_ns = batch->client->postponed_ns = files->now_ns;
    return true;
}

static bool must_wait(const Batch *batch, const File *file, const File *scripts)
{
    if (file && !file->pinned && files_is_available(batch->client->files, file))
        return true;
    return scripts && runtime_lookup_must_wait(scripts, batch->kind == &lookup_names);
}

RequestQueue *symbolizer_client_runtime_queue(SymbolizerClient *client, const PinnedFile *scripts)
{
    return scripts->user.uid == 0 ? &client->root_runtimes : &client->user_runtimes;
}

static int submit(const Batch *batch, File *file, File *scripts, const uint32_t *ids, size_t count)
{
    if (!file || !file->pinned || (file->kind == FILE_SCRIPTS && !scripts) ||
        (batch->kind->needs_mapped_file && file->kind != FILE_MAPPED && file->kind != FILE_VDSO))
        return -ENOENT;
    if (batch->kind != &lookup_rules && !offset_table_admit(batch->table))
        return -ENOMEM;
    RequestQueue *queue =
        scripts ? symbolizer_client_runtime_queue(batch->client, scripts->pinned) : batch->queue;
    bool more_may_wait = scripts && count == RUNTIME_LOOKUP_MAX_OFFSETS;
    Lookup *lookup = lookup_new(queue, file->pinned, batch->quiet && !more_may_wait);
    if (!lookup)
        return -ENOMEM;
    lookup->job.run = run_lookup;
    lookup->job.finish = finish_lookup;
    lookup->kind = batch->kind;
    lookup->client = batch->client;
    lookup->counted_in = batch->queue;
    lookup->table = offset_table_ref(batch->table);
    lookup->file = file->id;
    lookup->offsets.without_dwarf = batch->client->without_lines && batch->kind == &lookup_names;
    if (scripts) {
        lookup->scripts = scripts->id;
        lookup->offsets.scripts = pinned_file_ref(scripts->pinned);
    }
    if (list_offsets(lookup, ids, count) < 0) {
        destroy_lookup(&lookup->job);
        return -ENOMEM;
    }

    file->requests++;
    if (takes_turn(batch->kind, file, scripts))
        scripts->requests++;
    batch->queue->requests++;
    batch->table->code_requests += batch->kind == &lookup_code;
    job_queue_push(&queue->unsent, &lookup->job);
    return 0;
}

/* By file, then offset. */
static int sort_offsets(const ModuleOffset *all, U32Vec *ids)
{
    size_t count = ids->count;
    AUTO_FREE Keyed *order = reallocarray(NULL, 2 * count, sizeof(*order));
    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const OffsetKey *key = &all[ids->items[i]].key;
        order[i] = (Keyed){key->offset, (uint64_t)key->file << 32 | ids->items[i]};
    }
    sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++)
        order[i].key = order[i].value >> 32;
    sort_keyed(order, order + count, count);
    for (size_t i = 0; i < count; i++)
        ids->items[i] = (uint32_t)order[i].value;
    return 0;
}

/* One wake-up of the sampler is enough for the answers to a whole batch of files. */
static void wake_only_for_last(const JobQueue *jobs)
{
    for (Job *job = jobs->first; job && job->next; job = job->next)
        job->quiet = true;
}

static void send_unsent(RequestQueue *queue)
{
    pool_submit_all(queue->pool, &queue->unsent);
    pool_tend(queue->pool);
}

static void ask(const Batch *batch, U32Vec *wanted)
{
    const ModuleOffset *all = batch->table->all.items;
    if (wanted->count == 0 || sort_offsets(all, wanted) < 0)
        return;
    const Files *files = batch->client->files;
    uint32_t *ids = wanted->items;

    size_t kept = 0;
    for (size_t first = 0, end = 0; first < wanted->count; first = end) {
        uint32_t file_id = all[ids[first]].key.file;
        File *file = files_get(files, file_id), *scripts = runtime_lookup_scripts(files, file);
        size_t most = scripts ? RUNTIME_LOOKUP_MAX_OFFSETS : LOOKUP_MAX_OFFSETS;
        while (end < wanted->count && end - first < most && all[ids[end]].key.file == file_id)
            end++;

        if (must_wait(batch, file, scripts) || try_to_postpone(batch, file)) {
            memmove(&ids[kept], &ids[first], (end - first) * sizeof(*ids));
            kept += end - first;
        } else if (submit(batch, file, scripts, &ids[first], end - first) < 0) {
            for (size_t i = first; i < end; i++)
                batch->kind->release(batch->table, ids[i]);
            batch->queue->answered |= batch->kind == &lookup_rules;
        }
    }
    wanted->count = kept;
    wake_only_for_last(&batch->queue->unsent);
    send_unsent(batch->queue);
    send_unsent(&batch->client->root_runtimes);
    send_unsent(&batch->client->user_runtimes);
}

void symbolizer_client_ask_scripts(SymbolizerClient *client, OffsetTable *table, bool quiet)
{
    runtime_lookup_take_names(client->files, table);
    ask(&(Batch){client, &lookup_names, &client->names, table, quiet, false}, &table->want_script);
}

void symbolizer_client_ask_names(SymbolizerClient *client, OffsetTable *table, bool quiet)
{
    symbolizer_client_ask_scripts(client, table, quiet);
    ask(&(Batch){client, &lookup_names, &client->names, table, quiet, false}, &table->want_name);
    table->native_names = 0;
}

void symbolizer_client_ask_urgent_names(SymbolizerClient *client, OffsetTable *table)
{
    symbolizer_client_ask_scripts(client, table, true);
    ask(&(Batch){client, &lookup_names, &client->names, table, true, true}, &table->want_name);
    table->native_names = 0;
}

void symbolizer_client_ask_rules(SymbolizerClient *client, OffsetTable *table, bool quiet)
{
    ask(&(Batch){client, &lookup_rules, &client->rules, table, quiet, false}, &table->want_rule);
}

void symbolizer_client_ask_code(SymbolizerClient *client, OffsetTable *table, bool quiet)
{
    ask(&(Batch){client, &lookup_code, &client->names, table, quiet, false}, &table->want_code);
}

static void run_forget(Job *job)
{
    Lookup *lookup = CONTAINER_OF(job, Lookup, job);
    symbolizer_forget(lookup->symbolizer, lookup->offsets.pinned);
}

static void run_close(Job *job)
{
    pinned_file_close(CONTAINER_OF(job, Lookup, job)->offsets.pinned);
}

/* The last reference goes to the closers, as dropping it would start a thread for each file. */
static void finish_forget(Job *job)
{
    Lookup *lookup = CONTAINER_OF(job, Lookup, job);
    PinnedFile *pinned = lookup->offsets.pinned;
    Lookup *closing = pinned->references == 1 ? calloc(1, sizeof(*closing)) : NULL;
    if (!closing)
        return;
    closing->job = (Job){.run = run_close, .destroy = destroy_lookup, .quiet = true};
    closing->offsets.pinned = TAKE(lookup->offsets.pinned);
    job_queue_push(&lookup->client->unsent_closes, &closing->job);
}

static void forget_in(SymbolizerClient *client, RequestQueue *queue, PinnedFile *pinned)
{
    Lookup *lookup = lookup_new(queue, pinned, true);
    if (!lookup)
        return;
    lookup->job.run = run_forget;
    lookup->job.finish = finish_forget;
    lookup->client = client;
    job_queue_push(&queue->unsent, &lookup->job);
}

static void forget(void *context, PinnedFile *pinned)
{
    SymbolizerClient *client = context;
    /* A process may have changed its user between the pinning of its JIT code and its scripts. */
    if (pinned->id.kind == PINNED_JIT) {
        forget_in(client, &client->root_runtimes, pinned);
        forget_in(client, &client->user_runtimes, pinned);
    } else if (pinned->id.kind == PINNED_SCRIPTS) {
        forget_in(client, symbolizer_client_runtime_queue(client, pinned), pinned);
        return; /* no other is asked about scripts */
    }
    forget_in(client, &client->names, pinned);
    forget_in(client, &client->rules, pinned);
}

void symbolizer_client_sweep_files(SymbolizerClient *client)
{
    files_sweep(client->files, forget, client);
    send_unsent(&client->names);
    send_unsent(&client->rules);
    send_unsent(&client->root_runtimes);
    send_unsent(&client->user_runtimes);
}

void symbolizer_client_close_files(SymbolizerClient *client)
{
    pool_submit_all(client->closers, &client->unsent_closes);
    pool_tend(client->closers);
}

static int queue_init(RequestQueue *queue, const char *name, const TextList *debug_directories,
                      Mailbox *mailbox)
{
    TRY(symbolizer_new(&queue->symbolizer, debug_directories));
    return pool_new(&queue->pool, name, 1, mailbox);
}

static void queue_deinit(RequestQueue *queue)
{
    if (!queue->symbolizer)
        return;
    symbolizer_cancel(queue->symbolizer);
    /* A thread that was abandoned is still using its symbolizer. */
    if (pool_free(queue->pool, CANCEL_GRACE_NS))
        symbolizer_free(queue->symbolizer);
}

int symbolizer_client_init(SymbolizerClient *client, Files *files,
                           const TextList *debug_directories, Mailbox *mailbox)
{
    *client = (SymbolizerClient){.files = files};
    TRY(pool_new(&client->closers, "unpin", CLOSERS_MAX, mailbox));
    TRY(queue_init(&client->names, "names", debug_directories, mailbox));
    TRY(queue_init(&client->root_runtimes, "runtimes", debug_directories, mailbox));
    TRY(queue_init(&client->user_runtimes, "runtimes", debug_directories, mailbox));
    return queue_init(&client->rules, "rules", debug_directories, mailbox);
}

void symbolizer_client_deinit(SymbolizerClient *client)
{
    queue_deinit(&client->names);
    queue_deinit(&client->rules);
    queue_deinit(&client->root_runtimes);
    queue_deinit(&client->user_runtimes);
    job_queue_destroy_all(&client->unsent_closes);
    pool_free(client->closers, CLOSE_GRACE_NS);
}
