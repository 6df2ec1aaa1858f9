#include "export/xml/timestamp.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/cursor.h"

enum { LAST_YEAR = 2500 }; /* nanoseconds fill 64 bits soon after */

Timestamp timestamp_format(uint64_t ns)
{
    time_t seconds = (time_t)(ns / NS_PER_S);
    struct tm date = {0};
    gmtime_r(&seconds, &date);
    Timestamp stamp;
    snprintf(stamp.text, sizeof(stamp.text), "%04d-%02d-%02dT%02d:%02d:%02d.%03uZ",
             date.tm_year + 1900, date.tm_mon + 1, date.tm_mday, date.tm_hour, date.tm_min,
             date.tm_sec, (unsigned)(ns % NS_PER_S / NS_PER_MS));
    return stamp;
}

static bool at_digit(const Cursor *in)
{
    return in->left > 0 && *in->next >= '0' && *in->next <= '9';
}

static bool skip(Cursor *in, uint8_t mark)
{
    return in->left > 0 && *in->next == mark && cursor_take(in, 1);
}

/* Reads a number of exactly `digits`, and then `mark` unless that is NUL. */
static int take_field(Cursor *in, int digits, int min, int max, uint8_t mark)
{
    int value = 0;
    for (; digits > 0 && at_digit(in); digits--, cursor_take(in, 1))
        value = value * 10 + (*in->next - '0');
    if (digits > 0 || value < min || value > max || (mark && !skip(in, mark)))
        cursor_fail(in);
    return value;
}

static uint64_t take_fraction_ns(Cursor *in)
{
    uint64_t ns = 0;
    if (skip(in, '.'))
        for (uint64_t unit = NS_PER_S / 10; at_digit(in); unit /= 10, cursor_take(in, 1))
            ns += unit * (uint64_t)(*in->next - '0');
    return ns;
}

static int take_zone_seconds(Cursor *in)
{
    if (skip(in, 'Z'))
        return 0;
    bool east = skip(in, '+');
    if (!east && !skip(in, '-'))
        cursor_fail(in);
    int seconds = take_field(in, 2, 0, 14, ':') * 3600;
    seconds += take_field(in, 2, 0, 59, '\0') * 60;
    return east ? seconds : -seconds;
}

/*
 * Not timegm(), which takes a lock and reads the zone's file. Counting years from March puts the
 * leap day last.
 */
static int64_t days_since_1970(int year, int month, int day)
{
    year -= month <= 2;
    int day_of_year = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
    return year * 365 + year / 4 - year / 100 + year / 400 + day_of_year - 719468;
}

int timestamp_parse(const char *text, size_t size, uint64_t *out_ns)
{
    Cursor in = cursor_of(text, size);
    int year = take_field(&in, 4, 1970, LAST_YEAR, '-');
    int month = take_field(&in, 2, 1, 12, '-');
    int day = take_field(&in, 2, 1, 31, 'T');
    int64_t seconds = days_since_1970(year, month, day) * 86400;
    seconds += take_field(&in, 2, 0, 24, ':') * 3600;
    seconds += take_field(&in, 2, 0, 59, ':') * 60;
    seconds += take_field(&in, 2, 0, 59, '\0');
    uint64_t fraction_ns = take_fraction_ns(&in);
    seconds -= take_zone_seconds(&in);
    if (in.failed || in.left > 0 || seconds < 0)
        return -EINVAL;
    *out_ns = (uint64_t)seconds * NS_PER_S + fraction_ns;
    return 0;
}
