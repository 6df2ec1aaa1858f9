#include "symbolizer/worker/server.h"

#include <poll.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "common/profile/catalog-codec.h"
#include "common/unwind/architecture.h"
#include "symbolizer/cfi/jit-rules.h"
#include "symbolizer/runtimes/runtimes.h"
#include "symbolizer/worker/needs.h"
#include "symbolizer/worker/prefetch.h"

void server_init(Server *server, int socket_fd, int needs_fd, uint64_t build)
{
    *server = (Server){.peer.fd = socket_fd,
                       .needs = {needs_fd, message_poll, &server->needs},
                       .finder = {.open = ask_for_file, .context = &server->needs, .path = ""},
                       .request.numbers = server->numbers,
                       .request.keys = server->keys,
                       .request.jit = {&server->jit_history, server->jit_times}};
    server->finder.memory = (SharedMemory){cache_make_room, .context = &server->cache};
    server->finder.build = build;
    server->finder.store = ask_to_store;
    server->runtimes = (RuntimeRequests){&server->needs, &server->request, .cache = &server->cache};
}

void server_deinit(Server *server)
{
    runtime_requests_deinit(&server->runtimes);
    cache_deinit(&server->cache);
}

static int write_locations(const Catalog *catalog, const uint32_t *locations, size_t count,
                           Buffer *out)
{
    CLEANUP(catalog_encoder_deinit) CatalogEncoder encoder = {.catalog = catalog};
    for (size_t i = 0; i < count; i++) {
        int ordinal = TRY(catalog_encode_location(&encoder, locations[i], out));
        TLV_PUT_NUMBERS(out, ANSWER_LOCATION, ordinal);
    }
    return 0;
}

/* An offset that no segment loads becomes 0, where there is no code. */
static void turn_offsets_into_addresses(SymbolizerRequest *request, const ElfFile *file)
{
    for (size_t i = 0; i < request->count; i++)
        if (!elf_file_address_of(file, request->numbers[i], &request->numbers[i]))
            request->numbers[i] = 0;
}

static int update_jit(Server *server, CacheEntry *entry, bool dumps_only)
{
    if (!entry->jit)
        TRY(jit_new(&entry->jit));
    for (JitSource source = 0; source < JIT_SOURCE_COUNT; source++) {
        if (!server->jit_history.sources[source].is_possible ||
            (dumps_only && !jit_source_is_dump(source)))
            continue;
        int fd = ask_for_file(&server->needs, ORIGIN_JIT_SOURCE + source, "");
        TRY(fd == -ETIMEDOUT ? fd : jit_update(entry->jit, source, fd, &server->jit_history));
    }
    return 0;
}

/* A runtime's own account of its code overrides a perf map's, which is read only for the rest. */
static int name_jit_code(Server *server, CacheEntry *entry, Catalog *catalog,
                         uint32_t *out_locations)
{
    const SymbolizerRequest *request = &server->request;
    prefetch_for_code(&server->runtimes, false);
    if (TRY(runtime_requests_name_code(&server->runtimes, catalog, out_locations)) == 0)
        return 0;

    uint32_t mapped[REQUEST_MAX_NUMBERS];
    TRY(update_jit(server, entry, false));
    TRY(jit_symbolize(entry->jit, request->numbers, request->jit.times, request->count, catalog,
                      mapped));
    for (size_t i = 0; i < request->count; i++)
        if (out_locations[i] == LOCATION_NOT_YET)
            out_locations[i] = mapped[i];
    return 0;
}

static int name_in_binary(const SymbolizerRequest *request, CacheEntry *entry, Catalog *catalog,
                          uint32_t *out_locations)
{
    TRY(binary_symbolize(entry->binary, request->module, request->numbers, request->count, catalog,
                         out_locations));
    if (!entry->is_recognized)
        entry->runtime = runtimes_language_of(binary_file(entry->binary));
    entry->is_recognized = true;
    for (uint32_t module = 0; module < catalog->modules.count; module++)
        catalog_mark_runtime(catalog, module, entry->runtime);
    return 0;
}

static int answer_locations(Server *server, CacheEntry *entry, Buffer *out)
{
    const SymbolizerRequest *request = &server->request;
    CLEANUP(catalog_deinit) Catalog catalog = {0};
    uint32_t locations[REQUEST_MAX_NUMBERS];
    if (request->id.kind == PINNED_SCRIPTS)
        TRY(prefetch_and_name_frames(&server->runtimes, &catalog, locations));
    else if (entry->kernel)
        TRY(kernel_symbolize(entry->kernel, request->numbers, request->count, &catalog, locations));
    else if (request->id.kind == PINNED_JIT)
        TRY(name_jit_code(server, entry, &catalog, locations));
    else
        TRY(name_in_binary(request, entry, &catalog, locations));
    return write_locations(&catalog, locations, request->count, out);
}

/* The daemon sorts its offsets, so one row often covers the next too, unless a call is checked. */
static int answer_rules(const SymbolizerRequest *request, Binary *binary, Buffer *out)
{
    UnwindRow row = {0};
    for (size_t i = 0; i < request->count; i++) {
        uint64_t number = request->numbers[i], elf_address;
        uint64_t step = i > 0 ? number - request->numbers[i - 1] : UINT64_MAX;
        bool in_call = number & OFFSET_IN_CALL;
        if (!elf_file_address_of(binary_file(binary), number & ~OFFSET_IN_CALL, &elf_address))
            elf_address = 0;
        if (!in_call && step <= row.bytes_after)
            row = (UnwindRow){.rule = row.rule, .bytes_after = (uint16_t)(row.bytes_after - step)};
        else
            TRY(binary_find_row(binary, elf_address, in_call, &row));
        buffer_append(out, &row, sizeof(row));
    }
    return 0;
}

static void put_jit_row(const SymbolizerRequest *request, UnwindRow row, Buffer *out)
{
    row.rule.flags |= request_has_runtime(request) ? UNWIND_ASKED_RUNTIME : 0;
    buffer_append(out, &row, sizeof(row));
}

static int answer_jit_rules(Server *server, CacheEntry *entry, Buffer *out)
{
    const SymbolizerRequest *request = &server->request;
    TRY(update_jit(server, entry, true));
    prefetch_for_code(&server->runtimes, true);
    AUTO_FREE ProcessMemory *memory = TRY_ALLOC(process_memory_new(ask_for_memory, &server->needs));
    Code code = process_memory_code(memory);
    CLEANUP(jit_function_deinit) JitFunction function = {0};
    CLEANUP(dumped_code_deinit) DumpedCode dumped = {0};
    for (size_t i = 0; i < request->count; i++) {
        uint64_t address = request->numbers[i] & ~OFFSET_IN_CALL;
        UnwindRow row = {0};
        int r = runtime_requests_find_rule(&server->runtimes, i, &row.rule);
        if (r != -ENOENT) {
            TRY(r);
            put_jit_row(request, row, out);
            continue;
        }
        if (jit_find_function(entry->jit, address, &request->jit.times[i], &function)) {
            dumped_code_deinit(&dumped);
            dumped = (DumpedCode){.runtime_address = function.start,
                                  .code = function.code,
                                  .eh_frame = function.eh_frame};
        }
        row.rule = jit_rules_find(&code, &dumped, architecture_native()->abi, address,
                                  request->numbers[i] & OFFSET_IN_CALL);
        put_jit_row(request, row, out);
    }
    return memory->failure == -ESRCH ? 0 : memory->failure;
}

/* It is read and not mapped, as each function would make its neighbours resident too. */
static int answer_code(const SymbolizerRequest *request, const ElfFile *file, Buffer *out)
{
    for (size_t i = 0; i + 1 < request->count; i += 2) {
        Cursor code = elf_file_bytes_from(file, request->numbers[i]);
        uint64_t size = request->numbers[i + 1];
        size = size <= MIN(code.left, SYMBOL_CODE_MAX_BYTES) ? size : 0;
        buffer_put_number(out, size);
        if (size > 0)
            TRY(io_pread_all(file->fd, TRY_ALLOC(buffer_extend(out, size)), size,
                             (uint64_t)(code.next - file->bytes)));
    }
    return 0;
}

static int report_problem(Server *server, FileProblem problem)
{
    if (problem == PROBLEM_NONE)
        return 0;
    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, problem);
    return message_send(&server->peer, FILE_PROBLEM, &body, -1);
}

static int answer_from_open_binary(Server *server, MessageType type, CacheEntry *entry, Buffer *out)
{
    SymbolizerRequest *request = &server->request;
    const ElfFile *file = binary_file(entry->binary);
    TRY(check_unchanged(file, &request->id));
    if (type == REQUEST_CODE) {
        TRY(answer_code(request, file, out));
    } else if (type == REQUEST_RULES) {
        /* A few rules for each of many copies are quicker to work out than to store. */
        if (!entry->is_copy)
            TRY(rule_cache_open(binary_rule_cache(entry->binary), &server->finder, &request->id));
        TRY(answer_rules(request, entry->binary, out));
    } else {
        turn_offsets_into_addresses(request, file);
        TRY(answer_locations(server, entry, out));
        TRY(report_problem(server, binary_problem(entry->binary)));
    }
    TRY(check_unchanged(file, &request->id));
    rule_cache_store(binary_rule_cache(entry->binary), &server->finder);
    return 0;
}

static int answer_from_binary(Server *server, MessageType type, CacheEntry *entry, Buffer *out)
{
    if (!entry->binary) {
        TRY(binary_new(&entry->binary, &server->finder));
        binary_share_tables(entry->binary, &server->cache.tables);
    }
    binary_disable_dwarf(entry->binary, server->request.without_dwarf);
    TRY(binary_open(entry->binary));
    int r = answer_from_open_binary(server, type, entry, out);
    if (r == -ESTALE || r == -ENOMEM)
        binary_free(TAKE(entry->binary));
    return r;
}

static int answer_from_jit(Server *server, MessageType type, CacheEntry *entry, Buffer *out)
{
    return type == REQUEST_RULES ? answer_jit_rules(server, entry, out)
                                 : answer_locations(server, entry, out);
}

/* Hidden addresses stay hidden, so kallsyms is not read a second time to learn that. */
static int answer_from_kernel(Server *server, CacheEntry *entry, Buffer *out)
{
    if (!entry->kernel && !entry->is_hidden) {
        int r = kernel_open(&entry->kernel, &server->finder, server->request.id.fingerprint);
        entry->is_hidden = r == -EPERM || r == -EACCES || r == -ENOENT;
        TRY(entry->is_hidden ? 0 : r);
    }
    return entry->is_hidden ? -EPERM : answer_locations(server, entry, out);
}

static int answer(Server *server, MessageType type, Buffer *out)
{
    const SymbolizerRequest *request = &server->request;
    server->finder.path = request->path;
    server->finder.debug_directory_count = request->debug_directory_count;
    server->finder.author = request->author;
    server->finder.cache_access = server->finder.build ? request->cache_access : CACHE_NONE;
    server->cache.is_frequent = type == REQUEST_RULES || request_has_runtime(request);
    if (type == REQUEST_LANGUAGE)
        return runtime_requests_answer_language(&server->runtimes, out);
    TRY(runtime_requests_begin(&server->runtimes));
    if (type == REQUEST_PLAN)
        return runtime_requests_answer_plan(&server->runtimes, out);

    CacheEntry *entry = TRY_ALLOC(cache_get(&server->cache, &request->id));
    if (request->id.kind == PINNED_SCRIPTS)
        return answer_locations(server, entry, out);
    if (request->id.kind == PINNED_ELF)
        return answer_from_binary(server, type, entry, out);
    return request->id.kind == PINNED_JIT ? answer_from_jit(server, type, entry, out)
                                          : answer_from_kernel(server, entry, out);
}

static int serve_one(Server *server)
{
    CLEANUP(buffer_deinit) Buffer request = {0};
    CLEANUP(buffer_deinit) Buffer reply = {0};
    MessageType type = TRY(message_receive(&server->peer, &request, NULL));
    TRY(symbolizer_request_read(&request, &server->request));
    if (type == REQUEST_FORGET) {
        cache_forget(&server->cache, &server->request.id);
        return 0;
    }

    /* Running out of memory ends the process. The daemon then retries without DWARF. */
    int r = answer(server, type, &reply);
    runtime_requests_end(&server->runtimes);
    TRY(server->needs.fd);
    if (r == 0 || r == -ENOMEM)
        return r ?: message_send(&server->peer, ANSWER, &reply, -1);
    buffer_truncate(&reply, 0);
    buffer_put_number(&reply, (uint64_t)-r);
    return message_send(&server->peer, REFUSAL, &reply, -1);
}

int server_run(Server *server)
{
    for (;;) {
        struct pollfd event = {.fd = server->peer.fd, .events = POLLIN};
        int r = SYS(poll(&event, 1, cache_trim(&server->cache)));
        if (r > 0)
            r = serve_one(server);
        if (r < 0 && r != -EINTR)
            return r == -ECONNRESET || r == -EPIPE ? 0 : r;
    }
}
