/* A recording at its memory cap, in simulated time. The symbolizer's names are made up here. */
#include <inttypes.h>
#include <stdio.h>

#include "daemon/recording/scenario.h"

#define CAP_BYTES MIB
enum { NAME_BYTES = 1000 };

int __wrap_symbolizer_name(Symbolizer *symbolizer, const Offsets *offsets, Catalog *catalog,
                           uint32_t *out_locations);

int __wrap_symbolizer_name(UNUSED Symbolizer *symbolizer, const Offsets *offsets, Catalog *catalog,
                           uint32_t *out_locations)
{
    for (size_t i = 0; i < offsets->count; i++) {
        char name[NAME_BYTES + 1];
        snprintf(name, sizeof(name), "%0*" PRIx64, NAME_BYTES, offsets->numbers[i]);
        Symbol symbol = {.resolved = true, .address = offsets->numbers[i]};
        symbol.module = TRY(catalog_add_module(catalog, "app", NULL));
        symbol.name = TRY(strings_add(&catalog->strings, name));
        Location location = {.symbol = TRY(catalog_add_symbol(catalog, &symbol))};
        out_locations[i] = TRY(catalog_add_location(catalog, &location, NULL));
    }
    return 0;
}

static void start(Scenario *s)
{
    scenario_init(s, -1);
    s->options.memory_bytes = CAP_BYTES;
    s->options.runtimes = 0;
    s->pipeline.scanner.pause_until_ns = UINT64_MAX; /* a scan would bring this machine's maps */
}

static void sample_offsets(Scenario *s, unsigned count)
{
    for (uint64_t i = 0; i < count; i++) {
        ck_assert(feed_user_sample(&s->samples, now(s), (uint64_t[]){CODE + 16 * i}, 1));
        if (i % 100 == 99)
            pipeline_drain(&s->pipeline);
    }
    pipeline_drain(&s->pipeline);
}

/* Returns the most that the recording has held meanwhile. */
static uint64_t pass_and_await_names(Scenario *s, unsigned flushes)
{
    uint64_t most_bytes = 0;
    for (unsigned i = 0; i < 2 * flushes; i++) {
        pass(s, PIPELINE_FLUSH_INTERVAL_NS / 2);
        while (s->pipeline.symbolizers.names.requests > 0)
            take_mail(s);
        pipeline_drain(&s->pipeline);
        most_bytes = MAX(most_bytes, s->pipeline.stats.memory_bytes);
    }
    return most_bytes;
}

typedef struct Counted {
    uint64_t all, named;
    Reduction reduced;
} Counted;

static Counted end_window(Scenario *s)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    cut(s);
    finish(s, &profile);
    Counted counted = {.reduced = profile.sources.items[0].reduced};
    const Catalog *catalog = &profile.catalog;
    VEC_FOREACH (entry, &profile.entries) {
        uint32_t leaf = profile_frames(&profile, &profile.stacks.items[entry->key.stack])[0];
        counted.all += entry->count.samples;
        if (catalog->symbols.items[catalog->locations.items[leaf].symbol].resolved)
            counted.named += entry->count.samples;
    }
    return counted;
}

START_TEST(names_that_come_late_stay_within_the_cap)
{
    enum { TOO_MANY = 2 * CAP_BYTES / NAME_BYTES, FEW = 50 };
    CLEANUP(scenario_deinit) Scenario s = {0};
    start(&s);
    pretend_program_is_open(&s);
    sample_offsets(&s, TOO_MANY);
    ck_assert_uint_eq(s.pipeline.stats.reduced_samples, 0);
    ck_assert_uint_lt(pass_and_await_names(&s, 10), CAP_BYTES);
    Counted full = end_window(&s);
    ck_assert_uint_eq(full.all, TOO_MANY);
    ck_assert_uint_gt(full.named, FEW);
    ck_assert_int_eq(full.reduced, REDUCED_DETAIL);

    sample_offsets(&s, FEW);
    Counted next = end_window(&s);
    ck_assert_uint_eq(next.named, FEW);
    ck_assert_int_eq(next.reduced, REDUCED_NOTHING);
}

START_TEST(samples_at_known_offsets_do_not_grow_the_spool_past_the_cap)
{
    enum { OFFSETS = 1000, FLUSHES = 100 };
    CLEANUP(scenario_deinit) Scenario s = {0};
    start(&s);
    for (unsigned i = 0; i < FLUSHES; i++) {
        sample_offsets(&s, OFFSETS);
        ck_assert_uint_lt(pass_and_await_names(&s, 1), CAP_BYTES);
    }
    Counted counted = end_window(&s);
    ck_assert_uint_eq(counted.all, (uint64_t)OFFSETS * FLUSHES);
    ck_assert_int_eq(counted.reduced, REDUCED_DETAIL);
}

UNIT_TESTS(names_that_come_late_stay_within_the_cap,
           samples_at_known_offsets_do_not_grow_the_spool_past_the_cap)
