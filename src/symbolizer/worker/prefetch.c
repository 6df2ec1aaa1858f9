#include "symbolizer/worker/prefetch.h"

#include "symbolizer/worker/needs.h"

enum { ROUNDS_MAX = 32 };            /* deep inlining takes more, and is left to single copies */
#define CPU_MAX_NS (100 * NS_PER_MS) /* the rest of a request's budget is for its answer */

static void try_address(const RuntimeRequests *requests, size_t position, bool for_rules,
                        Catalog *scratch)
{
    const SymbolizerRequest *request = requests->request;
    UnwindRule rule;
    if (for_rules)
        runtime_requests_find_rule(requests, position, &rule);
    else
        runtime_reading_name_code(&requests->reading, request->numbers[position],
                                  &request->jit.times[position], scratch);
}

static int compare_pages(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static int fetch(const RuntimeRequests *requests, U64Vec *pages)
{
    VEC_SORT(pages, compare_pages);
    size_t count = 0;
    VEC_FOREACH (page, pages)
        if (count == 0 || *page != pages->items[count - 1])
            pages->items[count++] = *page;
    count = MIN(count, (size_t)NEED_PAGES_MAX);

    CLEANUP(buffer_deinit) Buffer body = {0};
    Cursor blobs;
    TRY(ask_for_pages(requests->peer, pages->items, count, &body, &blobs));
    for (size_t i = 0; i < count; i++)
        TRY(runtime_memory_add_block(requests->reading.memory, pages->items[i],
                                     cursor_blob(&blobs)));
    return 0;
}

void prefetch_for_code(const RuntimeRequests *requests, bool for_rules)
{
    const RuntimeReader *reader = requests->reading.reader;
    size_t count = requests->request->count;
    if (!reader || !reader->runtime->name_code || count < 2)
        return;
    RuntimeMemory *memory = requests->reading.memory;
    CLEANUP(catalog_deinit) Catalog scratch = {0};
    /* The first is no trial, and brings in what all have in common. */
    try_address(requests, 0, for_rules, &scratch);

    bool is_done[REQUEST_MAX_NUMBERS] = {0};
    AUTO_VEC U64Vec lacking = {0};
    uint64_t deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + CPU_MAX_NS;
    for (unsigned round = 0; round < ROUNDS_MAX && runtime_memory_failure(memory) == 0; round++) {
        lacking.count = 0;
        for (size_t i = 1; i < count; i++) {
            if (is_done[i])
                continue;
            runtime_memory_begin_trial(memory, &lacking);
            try_address(requests, i, for_rules, &scratch);
            is_done[i] = runtime_memory_failure(memory) != -EAGAIN;
        }
        runtime_memory_begin_trial(memory, NULL);
        if (lacking.count == 0 || fetch(requests, &lacking) < 0 ||
            clock_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns)
            break;
    }
}
