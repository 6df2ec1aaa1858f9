#include "symbolizer/worker/prefetch.h"

#include "symbolizer/worker/needs.h"

enum { ROUNDS_MAX = 32 };            /* deep inlining takes more, and is left to single copies */
#define CPU_MAX_NS (100 * NS_PER_MS) /* the rest of a request's budget is for its answer */

/* A round trip costs as much as some ten pages, and a server mostly runs the same code again. */
enum { REPEATED_PAGES_MAX = 64 };

/* Where the answers of trials go. Those for code are thrown away. */
typedef struct Trials {
    const RuntimeRequests *requests;
    enum { TRY_RULES, TRY_CODE_NAMES, TRY_FRAME_NAMES } kind;
    Catalog *catalog;
    uint32_t *locations;
} Trials;

static void try_one(const Trials *trials, size_t position)
{
    const RuntimeRequests *requests = trials->requests;
    const SymbolizerRequest *request = requests->request;
    UnwindRule rule;
    if (trials->kind == TRY_RULES) {
        runtime_requests_find_rule(requests, position, &rule);
    } else if (trials->kind == TRY_CODE_NAMES) {
        runtime_reading_name_code(&requests->reading, request->numbers[position],
                                  &request->jit.times[position], trials->catalog);
    } else {
        int r = runtime_reading_name_frame(&requests->reading, &request->keys[position],
                                           trials->catalog);
        trials->locations[position] = r >= 0 ? (uint32_t)r : LOCATION_NOT_YET;
    }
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

static void run_trials(const Trials *trials, size_t first)
{
    const RuntimeRequests *requests = trials->requests;
    RuntimeMemory *memory = requests->reading.memory;
    bool is_done[REQUEST_MAX_NUMBERS] = {0};
    AUTO_VEC U64Vec lacking = {0};
    uint64_t deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + CPU_MAX_NS;
    for (unsigned round = 0; round < ROUNDS_MAX && runtime_memory_failure(memory) == 0; round++) {
        lacking.count = 0;
        for (size_t i = first; i < requests->request->count; i++) {
            if (is_done[i])
                continue;
            runtime_memory_begin_trial(memory, &lacking);
            try_one(trials, i);
            is_done[i] = runtime_memory_failure(memory) != -EAGAIN;
        }
        runtime_memory_begin_trial(memory, NULL);
        if (lacking.count == 0 || fetch(requests, &lacking) < 0 ||
            clock_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns)
            break;
    }
}

void prefetch_for_code(const RuntimeRequests *requests, bool for_rules)
{
    RuntimeReader *reader = requests->reading.reader;
    if (!reader || !reader->runtime->name_code || requests->request->count == 0)
        return;
    U64Vec *repeated = for_rules ? &reader->pages_for_rules : &reader->pages_for_names;
    if (repeated->count > 0)
        (void)fetch(requests, repeated);

    CLEANUP(catalog_deinit) Catalog scratch = {0};
    Trials trials = {requests, for_rules ? TRY_RULES : TRY_CODE_NAMES, .catalog = &scratch};
    /* The first is no trial, and brings in what all have in common. */
    try_one(&trials, 0);
    run_trials(&trials, 1);
    (void)runtime_memory_list_used(requests->reading.memory, REPEATED_PAGES_MAX, repeated);
}

int prefetch_and_name_frames(const RuntimeRequests *requests, Catalog *catalog,
                             uint32_t *out_locations)
{
    const RuntimeReader *reader = requests->reading.reader;
    size_t count = requests->request->count;
    for (size_t i = 0; i < count; i++)
        out_locations[i] = LOCATION_NOT_YET;
    if (reader && reader->runtime->allows_trials && count >= 2)
        run_trials(&(Trials){requests, TRY_FRAME_NAMES, catalog, out_locations}, 0);
    return runtime_requests_name_frames(requests, catalog, out_locations);
}
