#include "symbolizer/worker/runtime-requests.h"

#include "symbolizer/elf/section-headers.h"
#include "symbolizer/runtimes/runtimes.h"
#include "symbolizer/worker/needs.h"

void runtime_requests_deinit(RuntimeRequests *requests)
{
    if (requests->model)
        runtime_reader_free(TAKE(requests->model));
    kept_blocks_deinit(&requests->kept);
}

/* The file stays out of the cache, where it would displace those that are sampled. */
static int open_file(const RuntimeRequests *requests, Origin origin, const FileIdentity *id,
                     ElfFile *out)
{
    TRY(elf_file_open(out, ask_for_file(requests->peer, origin, "")));
    TRY(section_headers_restore(out));
    return check_unchanged(out, id);
}

int runtime_requests_answer_language(const RuntimeRequests *requests, Buffer *out)
{
    CLEANUP(elf_file_close) ElfFile file = {0};
    TRY(open_file(requests, ORIGIN_PINNED_FILE, &requests->request->id, &file));
    buffer_put_number(out, runtimes_language_of(&file));
    return 0;
}

static void keep_model(RuntimeRequests *requests, const RuntimeReader *reader, const ElfFile *file)
{
    const RuntimeContext *context = &requests->request->runtime;
    if (!reader->runtime->reader_copy || check_unchanged(file, &context->file) < 0)
        return;
    if (requests->model)
        runtime_reader_free(TAKE(requests->model));
    requests->model_file = context->file;
    (void)runtime_reader_copy(&requests->model, reader, file, &context->mapping);
}

static int make_reader(RuntimeRequests *requests, RuntimeReader **out)
{
    const RuntimeContext *context = &requests->request->runtime;
    CLEANUP(elf_file_close) ElfFile file = {0};
    int r = open_file(requests, ORIGIN_RUNTIME_FILE, &context->file, &file);
    if (r < 0)
        return ERROR(&requests->error, r, "its runtime's file cannot be read: %m");
    if (requests->model && file_identity_equal(&requests->model_file, &context->file) &&
        runtime_reader_copy(out, requests->model, &file, &context->mapping) == 0)
        return 0;
    TRY(runtime_reader_new(out, &file, &context->mapping, requests->reading.memory,
                           &requests->error));
    keep_model(requests, *out, &file);
    return 0;
}

int runtime_requests_begin(RuntimeRequests *requests)
{
    if (!request_has_runtime(requests->request))
        return 0;
    CacheEntry *entry = TRY_ALLOC(cache_get(requests->cache, &requests->request->runtime.scripts));
    TRY(runtime_memory_new(&requests->reading.memory, ask_for_memory, requests->peer));
    requests->error.text[0] = '\0';
    int r = requests->failure = entry->reader ? 0 : make_reader(requests, &entry->reader);
    requests->reading = runtime_reading_begin(entry->reader, requests->reading.memory);
    runtime_memory_keep_in(requests->reading.memory, &requests->kept, entry->reader);
    if (r == -ETIMEDOUT || r == -ETIME)
        return -ETIMEDOUT;
    return r == -ENOMEM || r == -E2BIG ? r : 0;
}

void runtime_requests_end(RuntimeRequests *requests)
{
    runtime_memory_freep(&requests->reading.memory);
    requests->reading = (RuntimeReading){0};
}

int runtime_requests_answer_plan(const RuntimeRequests *requests, Buffer *out)
{
    const RuntimeReader *reader = requests->reading.reader;
    buffer_put_number(out, (uint64_t)-requests->failure);
    if (reader)
        buffer_append(out, &reader->plan, sizeof(reader->plan));
    else
        message_put_text(out, error_text(&requests->error, requests->failure));
    return buffer_status(out);
}

int runtime_requests_name_frames(const RuntimeRequests *requests, Catalog *catalog,
                                 uint32_t *locations)
{
    const SymbolizerRequest *request = requests->request;
    uint32_t module = TRY(catalog_add_module(catalog, request->module, NULL));
    for (size_t i = 0; i < request->count; i++) {
        if (locations[i] != LOCATION_NOT_YET)
            continue;
        int r = runtime_reading_name_frame(&requests->reading, &request->keys[i], catalog);
        locations[i] = TRY(r == -ENOENT ? catalog_add_unknown_location(catalog, module, 0) : r);
    }
    return 0;
}

int runtime_requests_name_code(const RuntimeRequests *requests, Catalog *catalog,
                               uint32_t *locations)
{
    const SymbolizerRequest *request = requests->request;
    int unnamed = 0;
    for (size_t i = 0; i < request->count; i++) {
        int r = runtime_reading_name_code(&requests->reading, request->numbers[i],
                                          &request->jit.times[i], catalog);
        locations[i] = r == -ENOENT ? LOCATION_NOT_YET : (uint32_t)TRY(r);
        unnamed += r == -ENOENT;
    }
    return unnamed;
}

int runtime_requests_find_rule(const RuntimeRequests *requests, size_t position, UnwindRule *out)
{
    const SymbolizerRequest *request = requests->request;
    uint64_t number = request->numbers[position];
    return runtime_reading_find_rule(&requests->reading, number & ~OFFSET_IN_CALL,
                                     number & OFFSET_IN_CALL, &request->jit.times[position], out);
}
