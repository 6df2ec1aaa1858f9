/* Made-up readings, through windows and their records, into profiles. */
#include "daemon/resources/monitor.h"

#include "common/spool/format.h"
#include "common/spool/usage-record.h"
#include "support/unit.h"

#define AT(seconds) ((uint64_t)((100 + (seconds)) * 1000 + 0.5) * NS_PER_MS)
#define EPOCH_NS (1700000000 * NS_PER_S)

typedef struct Bench {
    RecordingOptions options;
    SpoolHeader header;
    RecordingStats stats;
    Processes processes;
    WindowQueue windows;
    ResourceMonitor monitor;
} Bench;

static void cut(Bench *bench, uint64_t ns)
{
    OK(window_queue_cut(&bench->windows, 1, ns, EPOCH_NS));
}

static void take_reading(Bench *bench, uint64_t ns, uint64_t cpu_ns)
{
    ResourceReading reading = {.read_ns = ns};
    if (bench->monitor.read_ns > 0)
        usage_set(&reading.machine, RESOURCE_CPU_NS, cpu_ns);
    resource_monitor_apply(&bench->monitor, &reading);
}

static void bench_init(Bench *bench)
{
    *bench =
        (Bench){.windows.plan = {&bench->options, &bench->header, .stats = &bench->stats,
                                 .spool_dir_fd = -1},
                .monitor = {&bench->windows, &bench->processes, .pace.wanted_ns = 10 * NS_PER_S}};
    recording_options_init(&bench->options);
    cut(bench, AT(0));
    take_reading(bench, AT(0.02), 0);
}

static void bench_deinit(Bench *bench)
{
    window_queue_deinit(&bench->windows);
}

/* Each of a window's intervals as `START-END:CPU`, in milliseconds. */
static void assert_intervals(const Window *window, const char *expected)
{
    CLEANUP(profile_deinit) Profile profile = {.end_ns = UINT64_MAX};
    CLEANUP(usage_loader_deinit) UsageLoader loader = {0};
    for (Cursor in = cursor_of(window->usage.data, window->usage.size), fields; in.left > 0;) {
        ck_assert_int_eq(tlv_read(&in, &fields), SPOOL_USAGE);
        Usage usage;
        uint64_t process_id;
        ck_assert_int_eq(usage_record_read(&fields, &profile, &usage, &process_id), 1);
        OK(usage_loader_add(&loader, &profile, &usage));
    }
    CLEANUP(buffer_deinit) Buffer text = {0};
    VEC_FOREACH (usage, &profile.usage)
        buffer_printf(&text, "%s%d-%d:%d", text.size > 0 ? " " : "",
                      (int)((usage->start_ns - EPOCH_NS - AT(0)) / NS_PER_MS),
                      (int)((usage->end_ns - EPOCH_NS - AT(0)) / NS_PER_MS),
                      (int)(usage->values[RESOURCE_CPU_NS] / NS_PER_MS));
    ck_assert_str_eq(buffer_text(&text), expected);
}

START_TEST(a_reading_just_after_a_cut_ends_the_window)
{
    CLEANUP(bench_deinit) Bench bench;
    bench_init(&bench);
    take_reading(&bench, AT(10), 3 * NS_PER_S);
    cut(&bench, AT(15));
    take_reading(&bench, AT(15.03), 2 * NS_PER_S);
    take_reading(&bench, AT(20), NS_PER_S);
    assert_intervals(bench.windows.oldest, "0-10000:3000 10000-15000:2000");
    assert_intervals(bench.windows.open, "15000-20000:1000");
}
END_TEST

START_TEST(windows_share_a_late_reading_by_their_time)
{
    CLEANUP(bench_deinit) Bench bench;
    bench_init(&bench);
    cut(&bench, AT(5));
    cut(&bench, AT(6));
    take_reading(&bench, AT(8), 4 * NS_PER_S);
    assert_intervals(bench.windows.oldest, "0-5000:2500");
    assert_intervals(bench.windows.oldest->newer, "5000-6000:500");
    assert_intervals(bench.windows.open, "6000-8000:1000");
}
END_TEST

START_TEST(quiet_intervals_become_one_and_keep_their_total)
{
    CLEANUP(bench_deinit) Bench bench;
    bench_init(&bench);
    static const int cpu_ms[] = {1, 0, 2, 900, 0, 3};
    for (int i = 0; i < (int)ARRAY_LEN(cpu_ms); i++)
        take_reading(&bench, AT(10 * (i + 1)), (uint64_t)cpu_ms[i] * NS_PER_MS);
    assert_intervals(bench.windows.open, "0-30000:3 30000-40000:900 40000-60000:3");
}
END_TEST

/* The share of a core that readings take in an hour, with a window's end at every `window_ns`. */
static double simulate(Pace *pace, uint64_t cost_ns, uint64_t window_ns, unsigned *out_readings)
{
    uint64_t hour_ns = 3600 * NS_PER_S;
    *out_readings = 0;
    for (uint64_t now_ns = AT(0); now_ns < AT(0) + hour_ns; now_ns += 50 * NS_PER_MS)
        if (now_ns >= pace->due_ns ||
            (now_ns % window_ns == 0 && pace_allows_extra(pace, now_ns))) {
            pace_note_reading(pace, now_ns, cost_ns, 0);
            ++*out_readings;
        }
    return (double)(*out_readings * cost_ns) / (double)hour_ns;
}

START_TEST(a_cut_at_a_multiple_of_the_interval_costs_no_reading)
{
    Pace pace = {.wanted_ns = 10 * NS_PER_S};
    unsigned readings;
    simulate(&pace, 4 * NS_PER_MS, 60 * NS_PER_S, &readings);
    ck_assert_uint_eq(readings, 360);
    ck_assert_uint_eq(pace.interval_ns, 10 * NS_PER_S);
}
END_TEST

START_TEST(costly_readings_stay_within_a_hundredth_of_a_core)
{
    for (uint64_t cost_ms = 45; cost_ms < 1500; cost_ms += cost_ms / 2)
        for (uint64_t window_s = 1; window_s <= 360; window_s = window_s * 4 + 40) {
            Pace pace = {.wanted_ns = 10 * NS_PER_S};
            unsigned readings;
            ck_assert_double_lt(
                simulate(&pace, cost_ms * NS_PER_MS, window_s * NS_PER_S, &readings), 0.01);
            ck_assert_uint_gt(pace.interval_ns, pace.wanted_ns);
        }
}
END_TEST

UNIT_TESTS(a_reading_just_after_a_cut_ends_the_window, windows_share_a_late_reading_by_their_time,
           quiet_intervals_become_one_and_keep_their_total,
           a_cut_at_a_multiple_of_the_interval_costs_no_reading,
           costly_readings_stay_within_a_hundredth_of_a_core)
