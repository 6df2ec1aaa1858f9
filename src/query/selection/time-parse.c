#include "query/selection/time-parse.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "query/selection/wall-time.h"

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
        /* The `Am` of `01:30 America/Lima` is no half of the day. */
        bool splits_word = rest && text_ends_with(*formats, "%p") && isalpha((unsigned char)*rest);
        if (rest && !splits_word && !isdigit((unsigned char)*rest) && *rest != ':') {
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

/* A day and a time of day, in no zone yet. */
typedef struct Calendar {
    time_t wall;
    bool has_time;
    const char *zone; /* the rest of the text */
} Calendar;

/* `today` gives the day, or the year, if the text does not. */
static int take_day_and_time(const char *text, time_t today, Calendar *out)
{
    static const char *const days[] = {
        "%Y-%m-%d", "%a %Y-%m-%d", "%Y/%m/%d", "%b %d", "%a %b %d", NULL,
    };
    static const char *const times[] = {"%I:%M:%S %p", "%I:%M %p",      "%H:%M:%S",
                                        "%H:%M",       "%Y%m%dT%H%M%S", NULL};

    struct tm parts = {0};
    gmtime_r(&today, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    const char *after_day = take_named_day(text, &parts) ?: take_format(text, days, &parts);
    const char *clock = after_day ? skip_spaces(after_day) : text;
    clock += after_day && tolower((unsigned char)*clock) == 't';
    const char *rest = take_format(clock, times, &parts);
    if (rest && (*rest == '.' || *rest == ',') && isdigit((unsigned char)rest[1]))
        rest += 1 + strspn(rest + 1, "0123456789");
    bool has_time = rest;
    rest = rest ?: after_day;
    if (!rest || !day_exists(parts))
        return -EINVAL;
    *out = (Calendar){timegm(&parts), has_time, skip_spaces(rest)};
    return 0;
}

/* Reads `Z`, `UTC`, `+01`, `+0100` or `+01:00`. */
static bool parse_offset(const char *zone, long *out_seconds)
{
    *out_seconds = 0;
    if (strcasecmp(zone, "Z") == 0 || strcasecmp(zone, "UTC") == 0 || strcasecmp(zone, "GMT") == 0)
        return true;
    struct tm parts = {0};
    const char *rest = strptime(zone, "%z", &parts);
    *out_seconds = parts.tm_gmtoff;
    return rest && *rest == '\0';
}

static bool zone_is_called(time_t instant, const char *name)
{
    struct tm local;
    return localtime_r(&instant, &local) && strcasecmp(name, local.tm_zone) == 0;
}

/* Reads a name that the local zone has at that time or, failing that, at another season. */
static bool parse_abbreviation(const char *name, const WallTime *time, long *out_seconds)
{
    time_t first = time->instants[0];
    const time_t season_s = 90 * DAY_S;
    const time_t probes[] = {first, time->instants[1], first + season_s, first + 2 * season_s,
                             first + 3 * season_s};
    for (size_t i = 0; i < ARRAY_LEN(probes); i++) {
        if (zone_is_called(probes[i], name)) {
            *out_seconds = wall_time_offset(probes[i]);
            return true;
        }
    }
    return false;
}

/* Says why a wall time is not one instant, and spells the two that it could mean. */
static int refuse_wall_time(const WallTime *time, Error *error)
{
    struct tm parts = {0};
    gmtime_r(&time->wall, &parts);
    char wall[TIME_MAX_BYTES];
    strftime(wall, sizeof(wall), "%Y-%m-%d %H:%M:%S", &parts);
    time_t earlier = MIN(time->instants[0], time->instants[1]);
    time_t later = MAX(time->instants[0], time->instants[1]);
    UnitText shift = units_format_span((uint64_t)(later - earlier) * NS_PER_S);
    OffsetText first = wall_time_offset_text(time->wall - earlier);
    OffsetText second = wall_time_offset_text(time->wall - later);
    if (time->occurs == OCCURS_TWICE)
        return ERROR(error, -EDOM,
                     "%s is ambiguous: it comes twice, as the clocks go back by %s; write '%s %s' "
                     "for the first, or '%s %s' for the second",
                     wall, shift.text, wall, first.text, wall, second.text);
    return ERROR(error, -EDOM,
                 "%s does not exist: the clocks skip it, as they go forward by %s; write '%s %s' "
                 "for the instant before the change, or '%s %s' for that after it",
                 wall, shift.text, wall, first.text, wall, second.text);
}

/*
 * Returns -EDOM with a sentence for a time that is not one instant. `*out_zone` is the end of the
 * text if that is no zone that this function knows.
 */
static int parse_calendar(const char *text, time_t now, int64_t *out_seconds, const char **out_zone,
                          Error *error)
{
    Calendar calendar;
    TRY(take_day_and_time(text, now + wall_time_offset(now), &calendar));
    const char *zone = calendar.zone;
    WallTime time = wall_time_find(calendar.wall);
    long offset;
    bool has_offset = parse_offset(zone, &offset);

    /* A zone may keep its name when its offset changes. Then the name settles nothing. */
    if (!*zone || (!has_offset && zone_is_called(time.instants[0], zone) &&
                   zone_is_called(time.instants[1], zone))) {
        if (time.occurs != OCCURS_ONCE && calendar.has_time)
            return refuse_wall_time(&time, error);
        *out_seconds = time.instants[0]; /* a day starts at its first instant */
        return 0;
    }
    if (!has_offset && !parse_abbreviation(zone, &time, &offset)) {
        *out_zone = zone;
        return -EINVAL;
    }
    TRY(take_day_and_time(text, now + offset, &calendar));
    *out_seconds = calendar.wall - offset;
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
static int parse_in_zone(const char *text, const char *zone, time_t now, int64_t *out_seconds,
                         Error *error)
{
    const char *own = getenv("TZ");
    AUTO_FREE char *saved = own ? strdup(own) : NULL;
    AUTO_FREE char *local = strndup(text, (size_t)(zone - text));
    if ((own && !saved) || !local)
        return -ENOMEM;
    TRY(SYS(setenv("TZ", zone, 1)));
    tzset();
    int result = parse_calendar(local, now, out_seconds, &zone, error);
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

static int parse_trimmed(char *text, time_t now, int64_t *out_seconds, Error *error)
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
    int result = parse_calendar(text, now, out_seconds, &zone, error);
    if (zone && zone_exists(zone))
        return parse_in_zone(text, zone, now, out_seconds, error);
    if (zone && isalpha((unsigned char)*zone))
        return ERROR(error, -EDOM,
                     "\"%.100s\" is no time zone that this machine knows; try one such as "
                     "Europe/Berlin, UTC or +01:00",
                     zone);
    return result;
}

static bool is_span_with_unit(const char *text)
{
    return isdigit((unsigned char)text[0]) && isalpha((unsigned char)text[strlen(text) - 1]) &&
           units_parse_span(text, &(uint64_t){0}, NULL) >= 0;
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
    int r = fits ? parse_trimmed(trimmed, (time_t)(now_ns / NS_PER_S), &seconds, error) : -EINVAL;
    if (r == -ENOMEM)
        return r;
    if (r == -EDOM)
        return -EINVAL;
    if (r < 0 && is_span_with_unit(text))
        return ERROR(error, -EINVAL, "\"%.100s\" is not a time; for so long ago, write -%.100s",
                     text, text);
    if (r < 0)
        return ERROR(error, -EINVAL,
                     "\"%.100s\" is not a time; try 03:12, yesterday, -15min, \"2 hours ago\" or "
                     "\"2026-12-25 03:12:00\"",
                     text);
    *out_ns = (uint64_t)MIN(MAX(seconds, 1), LAST_SECOND) * NS_PER_S;
    return 0;
}

int time_parse_span(const char *text, uint64_t now_ns, Span *span, Error *error)
{
    const char *dots = strstr(text, "..");
    if (!dots)
        return ERROR(error, -EINVAL, "\"%s\" is not a span such as 02:00..03:00", text);
    AUTO_FREE char *start = TRY_ALLOC(strndup(text, (size_t)(dots - text)));
    const char *end = dots + strlen("..");
    if (*start)
        TRY(time_parse(start, now_ns, &span->start_ns, error));
    if (*end)
        TRY(time_parse(end, now_ns, &span->end_ns, error));
    if (span->end_ns > 0 && span->end_ns <= span->start_ns)
        return ERROR(error, -EINVAL, "the span %s does not end after it starts", text);
    return 0;
}
