/* The schedule in simulated time. Its loop never runs: the helpers wake it as the kernel would. */
#include "daemon/service/schedule.h"

#include <stdio.h>

#include "support/clock.h"
#include "support/unit.h"

#define NOON_NS (UINT64_C(1798200000) * NS_PER_S)

static SimulatedClock simulated;
static sd_event *loop;
static Schedule *schedule;
static char ends[256]; /* of the windows, in seconds after noon */

static uint64_t wall_ns(void)
{
    return simulated.epoch_ns + simulated.now_ns;
}

static void on_due(UNUSED void *context)
{
    size_t length = strlen(ends);
    snprintf(ends + length, sizeof(ends) - length, "%s%g", length > 0 ? " " : "",
             (double)(int64_t)(wall_ns() - NOON_NS) / (double)NS_PER_S);
}

static void set_interval(uint64_t interval_s)
{
    OK(schedule_set_interval(schedule, interval_s * NS_PER_S));
}

static void start(uint64_t after_noon_s, uint64_t interval_s)
{
    simulated = simulated_clock(NOON_NS + after_noon_s * NS_PER_S);
    ends[0] = '\0';
    OK(sd_event_new(&loop));
    OK(schedule_new(&schedule, loop, &simulated.clock, on_due, NULL));
    set_interval(interval_s);
}

static void pass_s(uint64_t span_s)
{
    uint64_t end_ns = wall_ns() + span_s * NS_PER_S;
    for (uint64_t next_ns; (next_ns = schedule_next_ns(schedule)) > 0 && next_ns <= end_ns;) {
        ck_assert_uint_gt(next_ns, wall_ns());
        simulated.now_ns += next_ns - wall_ns();
        OK(schedule_wake(schedule, false));
    }
    simulated.now_ns += end_ns - wall_ns();
}

/* A sleep looks the same, as monotonic time stands still during it. */
static void step_clock_ms(int64_t step_ms)
{
    simulated.epoch_ns += (uint64_t)step_ms * NS_PER_MS;
    OK(schedule_wake(schedule, true));
}

static void expect_ends(const char *expected)
{
    ck_assert_str_eq(ends, expected);
    schedule_free(schedule);
    sd_event_unref(loop);
}

START_TEST(windows_end_at_multiples_of_the_interval)
{
    start(17, 60);
    pass_s(170);
    expect_ends("60 120 180");
}

START_TEST(a_start_on_a_boundary_makes_no_empty_window)
{
    start(60, 60);
    pass_s(60);
    expect_ends("120");
}

START_TEST(a_late_timer_ends_one_window_and_the_next_is_on_time)
{
    start(0, 60);
    simulated.now_ns += 200 * NS_PER_S;
    OK(schedule_wake(schedule, false));
    pass_s(50);
    expect_ends("200 240");
}

START_TEST(a_new_interval_holds_from_its_next_multiple)
{
    start(0, 60);
    pass_s(75);
    set_interval(10);
    pass_s(20);
    set_interval(0);
    pass_s(1000);
    expect_ends("60 80 90");
}

START_TEST(a_clock_set_forward_ends_the_window_once)
{
    start(0, 60);
    pass_s(10);
    step_clock_ms(3600000);
    pass_s(60);
    expect_ends("3610 3660");
}

START_TEST(a_clock_set_back_ends_the_window_and_is_followed)
{
    start(0, 60);
    pass_s(10);
    step_clock_ms(-3600000);
    pass_s(60);
    expect_ends("-3590 -3540");
}

START_TEST(a_sleep_ends_the_window_even_without_an_interval)
{
    start(0, 0);
    pass_s(100);
    step_clock_ms(30000);
    pass_s(1000);
    expect_ends("130");
}

START_TEST(small_steps_are_ignored)
{
    start(0, 60);
    for (int i = 0; i < 10; i++) {
        step_clock_ms(i % 2 ? -200 : 200);
        pass_s(7);
    }
    expect_ends("60");
}

START_TEST(small_steps_that_add_up_within_a_window_are_a_jump)
{
    start(0, 60);
    step_clock_ms(200);
    pass_s(60);
    step_clock_ms(200);
    pass_s(1);
    step_clock_ms(200);
    expect_ends("60 61.6");
}

UNIT_TESTS(windows_end_at_multiples_of_the_interval, a_start_on_a_boundary_makes_no_empty_window,
           a_late_timer_ends_one_window_and_the_next_is_on_time,
           a_new_interval_holds_from_its_next_multiple, a_clock_set_forward_ends_the_window_once,
           a_clock_set_back_ends_the_window_and_is_followed,
           a_sleep_ends_the_window_even_without_an_interval, small_steps_are_ignored,
           small_steps_that_add_up_within_a_window_are_a_jump)
