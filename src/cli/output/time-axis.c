#include "cli/output/time-axis.h"

#include "query/selection/wall-time.h"

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
enum { TICKS_APART_MIN = 10 }; /* bars: a time with its seconds, and a gap */

static uint64_t choose_tick_seconds(const Bars *bars)
{
    static const uint64_t round[] = {10,         15,          30,          MINUTE,      2 * MINUTE,
                                     5 * MINUTE, 10 * MINUTE, 15 * MINUTE, 30 * MINUTE, HOUR,
                                     2 * HOUR,   3 * HOUR,    6 * HOUR,    12 * HOUR};
    uint64_t least = bars->seconds_each * TICKS_APART_MIN;
    for (size_t i = 0; i < ARRAY_LEN(round); i++)
        if (round[i] >= least)
            return round[i];
    return (least + DAY - 1) / DAY * DAY;
}

/* The first round time within a bar, as the local clocks show it, or 0. */
static time_t find_tick(const Bars *bars, size_t bar, uint64_t tick_seconds)
{
    time_t start = (time_t)(bars->first_second + bar * bars->seconds_each);
    uint64_t wall = (uint64_t)(start + wall_time_offset(start));
    uint64_t wait = (tick_seconds - wall % tick_seconds) % tick_seconds;
    if (wait < bars->seconds_each)
        return (time_t)(wall + wait);
    return bar == 0 && bars->count * bars->seconds_each <= wait ? (time_t)wall : 0;
}

static void append_time(time_t wall, uint64_t tick_seconds, Buffer *out)
{
    struct tm parts = {0};
    char text[sizeof("Dec 25 and more")] = "";
    gmtime_r(&wall, &parts);
    if (tick_seconds < MINUTE)
        strftime(text, sizeof(text), "%T", &parts);
    else if (wall % DAY != 0)
        strftime(text, sizeof(text), "%R", &parts);
    else
        strftime(text, sizeof(text), "%b %d", &parts);
    buffer_append_text(out, text);
}

void time_axis_draw(const Bars *bars, const Terminal *terminal, Buffer *out)
{
    uint64_t tick_seconds = choose_tick_seconds(bars);
    CLEANUP(buffer_deinit) Buffer times = {0};
    for (size_t i = 0; i < bars->count; i++) {
        time_t wall = i == 0 || i > times.size ? find_tick(bars, i, tick_seconds) : 0;
        buffer_append_text(out, terminal->unicode ? (wall ? "┬" : "─") : (wall ? "+" : "-"));
        if (wall) {
            buffer_printf(&times, "%*s", (int)(i - times.size), "");
            append_time(wall, tick_seconds, &times);
        }
    }
    buffer_printf(out, "\n%s\n", buffer_text(&times));
    out->failed |= times.failed;
}
