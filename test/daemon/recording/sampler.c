/* The whole sampler, on rings that the test fills. No file here exists, so names stay blank. */
#include <poll.h>

#include "common/base/clock.h"
#include "daemon/recording/sampler.h"
#include "support/kernel.h"
#include "support/unit.h"

#define CODE UINT64_C(0x7f0000000000)
enum { PID = 1 << 24 /* above any real one */, WINDOWS_MAX = 64 };

typedef struct Bench {
    RecordingOptions options;
    Mailbox *mailbox;
    Sampler *sampler;
    Feed sideband, cpus[2];
    bool started, ended;
    Profile windows[WINDOWS_MAX];
    size_t window_count;
} Bench;

static void on_started(void *context)
{
    ((Bench *)context)->started = true;
}

static void on_window(void *context, uint64_t sequence, int spool_fd, bool last)
{
    Bench *bench = context;
    ck_assert_uint_eq(sequence, bench->window_count);
    OK(spool_load(spool_fd, &bench->windows[bench->window_count++], NULL));
    close(spool_fd);
    bench->ended = last;
}

static void await(Bench *bench, const bool *condition)
{
    while (!*condition) {
        poll(&(struct pollfd){mailbox_fd(bench->mailbox), POLLIN, 0}, 1, -1);
        mailbox_dispatch(bench->mailbox);
    }
}

static void bench_init(Bench *bench)
{
    recording_options_init(&bench->options);
    bench->options.call_graph = CALL_GRAPH_FP;
    bench->options.pid = getpid();
    OK(mailbox_new(&bench->mailbox));
    OK(sampler_new(&bench->sampler, &(SamplerPlan){&bench->options, -1, 0, bench->mailbox,
                                                   .hooks = {on_started, on_window, bench}}));
    OK(feed_init(&bench->sideband, (RingLabel){RING_SIDEBAND, 0, 0}, 64 * KIB));
    sampler_add_ring(bench->sampler, bench->sideband.ring);
    for (int cpu = 0; cpu < 2; cpu++) {
        OK(feed_init(&bench->cpus[cpu], (RingLabel){0, cpu, 0}, 8 * KIB));
        sampler_add_ring(bench->sampler, bench->cpus[cpu].ring);
    }
    OK(sampler_start(bench->sampler,
                     &(EventInfo){.name = "ticks", .unit = UNIT_EVENTS, .period = FEED_PERIOD}, 1));
    await(bench, &bench->started);
}

static void bench_stop(Bench *bench)
{
    sampler_stop(bench->sampler);
    await(bench, &bench->ended);
}

static void bench_deinit(Bench *bench)
{
    sampler_free(bench->sampler);
    mailbox_free(bench->mailbox);
    feed_deinit(&bench->sideband);
    feed_deinit(&bench->cpus[0]);
    feed_deinit(&bench->cpus[1]);
    for (size_t i = 0; i < bench->window_count; i++)
        profile_deinit(&bench->windows[i]);
}

static Who now(void)
{
    return (Who){monotonic_ns(), PID, PID};
}

static void run_program(Bench *bench, const char *path)
{
    ck_assert(feed_exec(&bench->sideband, now(), strrchr(path, '/') + 1));
    ck_assert(feed_map(&bench->sideband, now(), CODE, MIB, hash_bytes(path, strlen(path)), path));
}

static const char *module_of(const Profile *profile, uint32_t location)
{
    const Catalog *catalog = &profile->catalog;
    const Symbol *symbol = &catalog->symbols.items[catalog->locations.items[location].symbol];
    return profile_text(profile, catalog->modules.items[symbol->module].name);
}

START_TEST(a_sample_meets_the_mappings_of_its_own_instant_from_another_ring)
{
    CLEANUP(bench_deinit) Bench bench = {0};
    bench_init(&bench);
    run_program(&bench, "/nowhere/first");
    ck_assert(feed_user_sample(&bench.cpus[1], now(),
                               (uint64_t[]){CODE + 16, CODE + 100, 0xbad, CODE + 200}, 4));
    run_program(&bench, "/nowhere/second");
    ck_assert(feed_user_sample(&bench.cpus[0], now(), (uint64_t[]){CODE + 16}, 1));
    bench_stop(&bench);

    const Profile *profile = &bench.windows[0];
    ck_assert_uint_eq(profile->processes.count, 2);
    ck_assert_str_eq(module_of(profile, profile_leaf(profile, &profile->entries.items[0])),
                     "/nowhere/first");
    ck_assert_str_eq(module_of(profile, profile_leaf(profile, &profile->entries.items[1])),
                     "/nowhere/second");

    /* The chain ends at its first unmapped frame, and a caller is the last byte of its call. */
    const Stack *stack = &profile->stacks.items[profile->entries.items[0].key.stack];
    ck_assert_uint_eq(stack->depth, 2);
    ck_assert(stack->truncated);
    ck_assert_uint_eq(profile->catalog.locations.items[profile_frames(profile, stack)[1]].offset,
                      99);
}

START_TEST(each_sample_is_in_one_window_or_counted_as_lost)
{
    CLEANUP(bench_deinit) Bench bench = {0};
    bench_init(&bench);
    run_program(&bench, "/nowhere/app");

    Random random = random_seeded();
    uint64_t made = 0;
    for (uint64_t sequence = 1; sequence < 30; sequence++) {
        for (uint64_t left = random_below(&random, 600); left > 0; left--, made++)
            feed_user_sample(&bench.cpus[left % 2], now(),
                             (uint64_t[]){CODE + random_below(&random, 50)}, 1);
        OK(sampler_cut(bench.sampler, sequence));
    }
    OK(sampler_count_as_lost(bench.sampler, 0, 1, 4, 3));
    bench_stop(&bench);

    uint64_t accounted = bench.cpus[0].lost + bench.cpus[1].lost;
    for (const Profile *window = bench.windows; window < bench.windows + bench.window_count;
         window++) {
        uint64_t in_entries = 0;
        uint64_t on_cpus = 0;
        VEC_FOREACH (entry, &window->entries)
            in_entries += entry->count.weight / FEED_PERIOD;
        VEC_FOREACH (cpu, &window->cpus) {
            on_cpus += cpu->samples;
            accounted += cpu->samples + cpu->lost;
        }
        ck_assert_uint_eq(in_entries, on_cpus);
        if (window > bench.windows)
            ck_assert_uint_eq(window->start_ns, window[-1].end_ns);
    }
    ck_assert_uint_eq(bench.window_count, 30);
    ck_assert_uint_eq(accounted, made + 7);
}

UNIT_TESTS(a_sample_meets_the_mappings_of_its_own_instant_from_another_ring,
           each_sample_is_in_one_window_or_counted_as_lost)
