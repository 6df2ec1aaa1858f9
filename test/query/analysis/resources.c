#include "query/analysis/resources.h"

#include <math.h>

#include "common/base/clock.h"
#include "support/unit.h"

static Usage interval(uint64_t start_s, uint64_t end_s)
{
    return (Usage){
        .scope = USAGE_OF_CGROUP, .start_ns = start_s * NS_PER_S, .end_ns = end_s * NS_PER_S};
}

static Usage with(Usage usage, Resource resource, uint64_t value)
{
    usage_set(&usage, resource, value);
    return usage;
}

static Usage with_memory(Usage usage, uint64_t first, uint64_t last)
{
    usage_set(&usage, RESOURCE_MEMORY_START_BYTES, first);
    usage_set(&usage, RESOURCE_MEMORY_PEAK_BYTES, MAX(first, last));
    return with(usage, RESOURCE_MEMORY_BYTES, last);
}

static void add(ResourceTable *table, const char *host, const char *cgroup, Usage usage)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    Source source = {.host = (StringId)OK(profile_add_text(&profile, host))};
    usage.cgroup = (StringId)OK(profile_add_text(&profile, cgroup));
    OK(VEC_PUSH(&profile.sources, source));
    OK(VEC_PUSH(&profile.usage, usage));
    OK(resource_table_add(table, &profile));
}

START_TEST(a_rate_counts_only_the_time_for_which_it_is_known)
{
    CLEANUP(resource_table_deinit) ResourceTable table = {0};
    add(&table, "a", "/x", with(interval(0, 10), RESOURCE_CPU_NS, 5 * NS_PER_S));
    add(&table, "a", "/x",
        with(with(interval(90, 100), RESOURCE_CPU_NS, 0), RESOURCE_IO_PRESSURE_NS, NS_PER_S));
    const UsageSum *total = &table.rows.items[0].total;
    ck_assert_double_eq(usage_figure(total, FIGURE_SECONDS), 20);
    ck_assert_double_eq(usage_figure(total, FIGURE_CORES), 0.25);
    ck_assert_double_eq_tol(usage_figure(total, FIGURE_IO_PRESSURE_PERCENT), 10, 1e-9);
    ck_assert(usage_is_held_back_by(total, FIGURE_IO_PRESSURE_PERCENT));
    ck_assert(isnan(usage_figure(total, FIGURE_CPU_PRESSURE_PERCENT)));
    ck_assert(isnan(usage_figure(total, FIGURE_THROTTLED_PERCENT)));
}
END_TEST

START_TEST(levels_are_those_of_the_latest_interval)
{
    CLEANUP(resource_table_deinit) ResourceTable table = {0};
    add(&table, "a", "/x",
        with(with_memory(interval(10, 20), 900, 40), RESOURCE_MEMORY_LIMIT_BYTES, NO_LIMIT));
    add(&table, "a", "/x",
        with(with_memory(interval(0, 10), 100, 900), RESOURCE_MEMORY_LIMIT_BYTES, 1000));
    const UsageSum *total = &table.rows.items[0].total;
    ck_assert_double_eq(usage_figure(total, FIGURE_MEMORY_BYTES), 40);
    ck_assert_double_eq(usage_figure(total, FIGURE_MEMORY_PEAK_BYTES), 900);
    ck_assert_double_eq(usage_figure(total, FIGURE_MEMORY_CHANGE_BYTES), -60);
    ck_assert(isnan(usage_figure(total, FIGURE_MEMORY_LIMIT_BYTES)));
}
END_TEST

START_TEST(hosts_stay_apart_and_a_cgroup_that_met_a_limit_comes_first)
{
    CLEANUP(resource_table_deinit) ResourceTable table = {0};
    add(&table, "idle", "/x", with(interval(0, 10), RESOURCE_CPU_NS, 1));
    add(&table, "busy", "/x", with(interval(0, 10), RESOURCE_CPU_NS, 9));
    add(&table, "killed", "/x", with(interval(0, 10), RESOURCE_OOM_KILLS, 1));
    resource_table_sort(&table);
    ck_assert_uint_eq(table.rows.count, 3);
    ck_assert_str_eq(resource_text(&table, table.rows.items[0].host), "killed");
    ck_assert_str_eq(resource_text(&table, table.rows.items[1].host), "busy");
}
END_TEST

START_TEST(bars_leave_gaps_blank)
{
    CLEANUP(resource_table_deinit) ResourceTable table = {.with_timelines = true};
    add(&table, "a", "/x", with_memory(interval(0, 20), 1, 1));
    add(&table, "a", "/x", with_memory(interval(30, 35), 7, 7));
    add(&table, "a", "/x", with_memory(interval(35, 40), 3, 3));
    double bars[4];
    const UsageSum *highest = resource_row_to_bars(table.rows.items, FIGURE_MEMORY_BYTES,
                                                   (Span){0, 40 * NS_PER_S}, bars, 4);
    ck_assert(bars[0] == 1 && bars[1] == 1 && isnan(bars[2]) && bars[3] == 7);
    ck_assert_uint_eq(highest->usage.start_ns, 30 * NS_PER_S);
}
END_TEST

START_TEST(a_long_timeline_gets_coarser_and_keeps_its_total)
{
    enum { INTERVALS = 300000 };
    CLEANUP(resource_table_deinit) ResourceTable table = {.with_timelines = true};
    CLEANUP(profile_deinit) Profile profile = {0};
    OK(VEC_PUSH(&profile.sources, (Source){0}));
    OK(VEC_EXTEND(&profile.usage, INTERVALS));
    for (uint64_t i = 0; i < profile.usage.count; i++)
        profile.usage.items[i] = with(interval(i, i + 1), RESOURCE_OOM_KILLS, 1);
    OK(resource_table_add(&table, &profile));

    double kills = 0;
    VEC_FOREACH (point, &table.rows.items[0].timeline)
        kills += usage_figure(point, FIGURE_OOM_KILLS);
    ck_assert_double_eq(kills, INTERVALS);
    ck_assert_uint_eq(table.rows.items[0].timeline.count, INTERVALS / 60);
}
END_TEST

UNIT_TESTS(a_rate_counts_only_the_time_for_which_it_is_known,
           levels_are_those_of_the_latest_interval,
           hosts_stay_apart_and_a_cgroup_that_met_a_limit_comes_first, bars_leave_gaps_blank,
           a_long_timeline_gets_coarser_and_keeps_its_total)
