#include "symbolizer/worker/prefetch.h"

#include "symbolizer/worker/needs.h"

enum { ROUNDS_MAX = 32 };            /* deep inlining takes more, and is left to single copies */
#define CPU_MAX_NS (100 * NS_PER_MS) /* the rest of a request's budget is for its answer */

/* A round trip costs as much as some ten pages, and a server mostly runs the same code again. */
enum { REPEATED_PAGES_MAX = 24 };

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
    pages->count = MIN(count, (size_t)NEED_PAGES_MAX);

    CLEANUP(buffer_deinit) Buffer body = {0};
    Cursor blobs;
    TRY(ask_for_pages(requests->peer, pages->items, pages->count, &body, &blobs));
    return runtime_memory_add_blocks(requests->reading.memory, pages, &body, blobs);
}

/* The pages that the reader's last request of this kind used. */
static U64Vec *repeated_pages(const Trials *trials)
{
    RuntimeReader *reader = trials->requests->reading.reader;
    return trials->kind == TRY_RULES ? &reader->pages_for_rules : &reader->pages_for_names;
}

static void run_trials(const Trials *trials)
{
    const RuntimeRequests *requests = trials->requests;
    RuntimeMemory *memory = requests->reading.memory;
    bool is_done[REQUEST_MAX_NUMBERS] = {0};
    AUTO_VEC U64Vec lacking = {0};
    U64Vec *repeated = repeated_pages(trials);
    for (unsigned round = 0; round < ROUNDS_MAX && runtime_memory_failure(memory) == 0; round++) {
        lacking.count = 0;
        for (size_t i = 0; i < requests->request->count; i++) {
            if (is_done[i])
                continue;
            size_t lacked_before = lacking.count;
            runtime_memory_begin_trial(memory, &lacking);
            try_one(trials, i);
            is_done[i] = lacking.count == lacked_before;
        }
        runtime_memory_begin_trial(memory, NULL);
        if (round == 0 && lacking.count > 0)
            (void)VEC_APPEND(&lacking, repeated->items, repeated->count);
        if (lacking.count == 0 || fetch(requests, &lacking) < 0 ||
            runtime_reading_has_spent(&requests->reading, CPU_MAX_NS))
            break;
    }
    (void)runtime_memory_list_used(memory, REPEATED_PAGES_MAX, repeated);
}

void prefetch_for_code(const RuntimeRequests *requests, bool for_rules)
{
    const RuntimeReader *reader = requests->reading.reader;
    if (!reader || !reader->runtime->name_code || requests->request->count == 0)
        return;
    CLEANUP(catalog_deinit) Catalog scratch = {0};
    Trials trials = {requests, for_rules ? TRY_RULES : TRY_CODE_NAMES, .catalog = &scratch};
    /* A reader's first question walks long tables, for which copies that read ahead are better. */
    if (repeated_pages(&trials)->count == 0)
        try_one(&trials, 0);
    run_trials(&trials);
}

int prefetch_and_name_frames(const RuntimeRequests *requests, Catalog *catalog,
                             uint32_t *out_locations)
{
    const RuntimeReader *reader = requests->reading.reader;
    size_t count = requests->request->count;
    for (size_t i = 0; i < count; i++)
        out_locations[i] = LOCATION_NOT_YET;
    if (reader && reader->runtime->allows_trials)
        run_trials(&(Trials){requests, TRY_FRAME_NAMES, catalog, out_locations});
    return runtime_requests_name_frames(requests, catalog, out_locations);
}
