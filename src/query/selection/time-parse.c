#include "query/selection/time-parse.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"

enum { TIME_MAX_BYTES = 128, DAY_S = 86400 };

#define LAST_SECOND INT64_C(16725225600) /* the year 2500 */
#define ZONE_FOLDER "/usr/share/zoneinfo/"

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t,");
}

/* Returns what follows the first format that fits, or NULL. The formats end with NULL. */
static const char *take_format(const char *text, const char *const *formats, struct tm *parts)
{
    for (; *formats; formats++) {
        struct tm tried = *parts;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        const char *rest = strptime(text, *formats, &tried);
#pragma GCC diagnostic pop
        if (rest && !isdigit((unsigned char)*rest) && *rest != ':') {
            *parts = tried;
            return rest;
        }
    }
    return NULL;
}

static const char *take_named_day(const char *text, struct tm *parts)
{
    static const char *const names[] = {"yesterday", "today", "tomorrow"};
    for (int i = 0; i < (int)ARRAY_LEN(names); i++) {
        if (strncasecmp(text, names[i], strlen(names[i])) == 0) {
            parts->tm_mday += i - 1;
            timegm(parts);
            return text + strlen(names[i]);
        }
    }
    return NULL;
}

static bool day_exists(struct tm parts)
{
    int day = parts.tm_mday;
    parts.tm_sec = 0;
    timegm(&parts);
    return parts.tm_mday == day;
}

/* Changes today's midnight in `parts` to what the text says. Returns the rest, or NULL. */
static const char *take_day_and_time(const char *text, struct tm *parts)
{
    static const char *const days[] = {
        "%Y-%m-%d", "%a %Y-%m-%d", "%Y/%m/%d", "%Y%m%dT%H%M%S", "%b %d", "%a %b %d", NULL,
    };
    static const char *const times[] = {"%I:%M:%S %p", "%I:%M %p", "%H:%M:%S", "%H:%M", NULL};

    const char *after_day = take_named_day(text, parts) ?: take_format(text, days, parts);
    const char *clock = after_day ? skip_spaces(after_day) : text;
    clock += after_day && tolower((unsigned char)*clock) == 't';
    const char *rest = take_format(clock, times, parts);
    if (rest && (*rest == '.' || *rest == ',') && isdigit((unsigned char)rest[1]))
        rest += 1 + strspn(rest + 1, "0123456789");
    rest = rest ?: after_day;
    return rest && day_exists(*parts) ? skip_spaces(rest) : NULL;
}

/* Reads `Z`, `UTC`, `+01`, `+0100`, `+01:00`, or a name that the local zone has at some season. */
static bool parse_offset(const char *zone, struct tm parts, long *out_seconds)
{
    *out_seconds = 0;
    if (strcasecmp(zone, "Z") == 0 || strcasecmp(zone, "UTC") == 0 || strcasecmp(zone, "GMT") == 0)
        return true;
    const char *rest = strptime(zone, "%z", &parts);
    *out_seconds = parts.tm_gmtoff;
    if (rest && *rest == '\0')
        return true;

    for (int months = 0; months < 12; months += 3) {
        time_t probe = timegm(&parts) + (time_t)months * 30 * DAY_S;
        struct tm local;
        if (localtime_r(&probe, &local) && strcasecmp(zone, local.tm_zone) == 0) {
            *out_seconds = local.tm_gmtoff;
            return true;
        }
    }
    return false;
}

/* `*out_zone` is the end of the text if that is no zone that this function knows. */
static int parse_calendar(const char *text, time_t now, int64_t *out_seconds, const char **out_zone)
{
    struct tm parts = {0};
    localtime_r(&now, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    const char *zone = take_day_and_time(text, &parts);
    if (!zone)
        return -EINVAL;
    if (*zone == '\0') {
        parts.tm_isdst = -1;
        *out_seconds = mktime(&parts);
        return 0;
    }

    long offset;
    if (!parse_offset(zone, parts, &offset)) {
        *out_zone = zone;
        return -EINVAL;
    }
    time_t now_there = now + offset;
    gmtime_r(&now_there, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    take_day_and_time(text, &parts);
    *out_seconds = timegm(&parts) - offset;
    return 0;
}

static bool zone_exists(const char *zone)
{
    char path[sizeof(ZONE_FOLDER) + TIME_MAX_BYTES];
    snprintf(path, sizeof(path), ZONE_FOLDER "%s", zone);
    struct stat status;
    return isalpha((unsigned char)*zone) && !strchr(zone, '.') && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode);
}

/* Setting TZ is the only way in which libc reads a time in another zone. */
static int parse_in_zone(const char *text, const char *zone, time_t now, int64_t *out_seconds)
{
    const char *own = getenv("TZ");
    AUTO_FREE char *saved = own ? strdup(own) : NULL;
    AUTO_FREE char *local = strndup(text, (size_t)(zone - text));
    if ((own && !saved) || !local)
        return -ENOMEM;
    TRY(SYS(setenv("TZ", zone, 1)));
    tzset();
    int result = parse_calendar(local, now, out_seconds, &zone);
    TRY(SYS(saved ? setenv("TZ", saved, 1) : unsetenv("TZ")));
    tzset();
    return result;
}

static int parse_relative(const char *span, int sign, time_t now, int64_t *out_seconds)
{
    uint64_t span_ns;
    TRY(units_parse_span(span, &span_ns, NULL));
    *out_seconds = now + sign * (int64_t)(span_ns / NS_PER_S);
    return 0;
}

static int parse_trimmed(char *text, time_t now, int64_t *out_seconds)
{
    size_t size = strlen(text);
    if (strcasecmp(text, "now") == 0)
        return parse_relative("0", 1, now, out_seconds);
    if (text[0] == '@')
        return parse_relative(text + 1, 1, 0, out_seconds);
    if (text[0] == '-' || text[0] == '+')
        return parse_relative(text + 1, text[0] == '-' ? -1 : 1, now, out_seconds);
    if (size > strlen("ago") && strcasecmp(text + size - strlen("ago"), "ago") == 0) {
        text[size - strlen("ago")] = '\0';
        return parse_relative(text, -1, now, out_seconds);
    }

    const char *zone = NULL;
    int result = parse_calendar(text, now, out_seconds, &zone);
    return zone && zone_exists(zone) ? parse_in_zone(text, zone, now, out_seconds) : result;
}

int time_parse(const char *text, uint64_t now_ns, uint64_t *out_ns, Error *error)
{
    char trimmed[TIME_MAX_BYTES];
    size_t size = (size_t)snprintf(trimmed, sizeof(trimmed), "%s", skip_spaces(text));
    bool fits = size < sizeof(trimmed);
    while (fits && size > 0 && isspace((unsigned char)trimmed[size - 1]))
        trimmed[--size] = '\0';

    tzset();
    int64_t seconds = 0;
    int r = fits ? parse_trimmed(trimmed, (time_t)(now_ns / NS_PER_S), &seconds) : -EINVAL;
    if (r == -ENOMEM)
        return r;
    if (r < 0)
        return ERROR(error, -EINVAL,
                     "\"%.100s\" is not a time; try 03:12, yesterday, -15min, \"2 hours ago\" or "
                     "\"2026-12-25 03:12:00\"",
                     text);
    *out_ns = (uint64_t)MIN(MAX(seconds, 1), LAST_SECOND) * NS_PER_S;
    return 0;
}
