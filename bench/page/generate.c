/* bench-page STACKS: prints the page of a made-up hour with that many distinct stacks. */
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "export/formats/html.h"

enum {
    FUNCTIONS = 20000,
    THREADS = 50,
    SECONDS = 3600,
    DEPTH_MIN = 8,
    DEPTH_MAX = 48,
    CALLEES_MAX = 64,
    SAMPLES_MAX = 8,
    PERIOD_NS = 20408163,
};

static uint32_t random_below(uint64_t *counter, uint32_t limit)
{
    return stable_hash_pair(++*counter, 1) % limit;
}

/* Function N has one location, which is location N. */
static int add_functions(Profile *profile)
{
    Symbol symbol = {.resolved = true, .size = 1};
    symbol.module = TRY(catalog_add_module(&profile->catalog, "/usr/bin/server", ""));
    symbol.file = TRY(profile_add_text(profile, "server.cc"));
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        char name[64];
        snprintf(name, sizeof(name), "server::Part%u::step_%u(Request const&)", i / 20, i);
        symbol.name = TRY(profile_add_text(profile, name));
        Location location = {.symbol = TRY(catalog_add_symbol(&profile->catalog, &symbol))};
        location.line = i + 1;
        TRY(catalog_add_location(&profile->catalog, &location, NULL));
    }
    return 0;
}

static int add_machine(Profile *profile)
{
    profile->end_ns = SECONDS * NS_PER_S;
    TRY(VEC_PUSH(&profile->sources, (Source){.end_ns = profile->end_ns}));
    ProfileEvent event = {.period = PERIOD_NS};
    event.name = TRY(profile_add_text(profile, "cpu-clock"));
    event.unit = TRY(profile_add_text(profile, UNIT_NANOSECONDS));
    TRY(profile_add_event(profile, &event));
    for (uint32_t i = 0; i < THREADS; i++) {
        Process process = {.pid = i + 1, .name = TRY(profile_add_text(profile, "server"))};
        Thread thread = {.process = TRY(profile_add_process(profile, &process)), .tid = i + 1};
        TRY(profile_add_thread(profile, &thread));
    }
    return 0;
}

/* As in real programs, a function mostly calls one other, and now and then one of many. */
static int add_random_stack(Profile *profile, uint64_t *counter)
{
    uint32_t locations[DEPTH_MAX];
    uint32_t depth = DEPTH_MIN + random_below(counter, DEPTH_MAX - DEPTH_MIN);
    for (uint32_t level = depth, function = 0; level-- > 0;) {
        locations[level] = function;
        uint32_t choices =
            random_below(counter, 8) == 0 ? CALLEES_MAX >> random_below(counter, 6) : 1;
        function = stable_hash_pair(function + 1, random_below(counter, choices)) % FUNCTIONS;
    }
    return profile_add_stack(profile, locations, depth, false);
}

static int add_samples(Profile *profile, uint64_t stack_count)
{
    uint64_t counter = 0;
    while (profile->stacks.count < stack_count) {
        EntryKey key = {.thread = random_below(&counter, THREADS), .cpu = CPU_ANY};
        key.stack = TRY(add_random_stack(profile, &counter));
        for (uint32_t left = 1 + random_below(&counter, SAMPLES_MAX); left > 0; left--) {
            uint32_t entry = TRY(profile_add_entry(profile, &key, (Count){1, PERIOD_NS, 0}));
            TRY(VEC_PUSH(&profile->buckets,
                         (TimeBucket){entry, random_below(&counter, SECONDS), {1, PERIOD_NS, 0}}));
        }
    }
    return 0;
}

static int generate(const char *count_text, Error *error)
{
    uint64_t stack_count;
    TRY(units_parse_number(count_text, 1, INT32_MAX, &stack_count, error));
    CLEANUP(bounded_merge_deinit) BoundedMerge unlimited = {0};
    TRY(add_functions(&unlimited.profile));
    TRY(add_machine(&unlimited.profile));
    TRY(add_samples(&unlimited.profile, stack_count));

    CLEANUP(output_stream_deinit) OutputStream stream = {0};
    output_stream_open(&stream, STDOUT_FILENO, COMPRESSION_NONE);
    TRY(html_write(&(HtmlPage){.sides = {{&unlimited, 1}}, .side_count = 1}, &stream, error));
    return output_stream_finish(&stream);
}

int main(int argc, char **argv)
{
    Error error = {0};
    int r = generate(argc == 2 ? argv[1] : "", &error);
    if (r < 0)
        log_error(r, "%s", error_text(&error, r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
