#include "common/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"

typedef struct Unit {
    const char *names; /* separated by spaces */
    uint64_t factor;
} Unit;

/* The first row of each table is the unit of a bare number. */
static const Unit no_units[] = {{"", 1}, {0}};

static const Unit size_units[] = {
    {"b byte bytes", 1},
    {"k kb kib", KIB},
    {"m mb mib", MIB},
    {"g gb gib", (uint64_t)MIB *KIB},
    {"t tb tib", (uint64_t)MIB *MIB},
    {0},
};

static const Unit span_units[] = {
    {"s sec secs second seconds", NS_PER_S},
    {"us usec", NS_PER_US},
    {"ms msec", NS_PER_MS},
    {"m min mins minute minutes", NS_PER_MINUTE},
    {"h hr hrs hour hours", NS_PER_HOUR},
    {"d day days", NS_PER_DAY},
    {"w week weeks", 7 * NS_PER_DAY},
    {"month months", 2629800 * NS_PER_S},
    {"y year years", 31557600 * NS_PER_S},
    {0},
};

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) &&
           (length == 0 || isalpha((unsigned char)text[length])))
        length++;
    return length;
}

static bool is_among(const char *word, size_t length, const char *names)
{
    for (; *names; names = skip_spaces(names + strcspn(names, " ")))
        if (strcspn(names, " ") == length && strncasecmp(word, names, length) == 0)
            return true;
    return false;
}

static const Unit *find_unit(const Unit *units, const char *word, size_t length)
{
    for (const Unit *unit = units; unit->names; unit++)
        if (length == 0 || is_among(word, length, unit->names))
            return unit;
    return NULL;
}

/* Reads a number, perhaps with a fraction, and its unit, and moves `*text` past them. */
static int parse_term(const char **text, const Unit *units, uint64_t *out)
{
    const char *next = *text;
    size_t digits = strspn(next, "0123456789");
    uint64_t whole = 0;
    for (size_t i = 0; i < digits; i++, next++)
        if (__builtin_mul_overflow(whole, 10, &whole) ||
            __builtin_add_overflow(whole, *next - '0', &whole))
            return -ERANGE;

    uint64_t numerator = 0;
    uint64_t denominator = 1;
    if (*next == '.' && units != no_units)
        for (next++; isdigit((unsigned char)*next); next++, digits++)
            if (denominator < NS_PER_S) {
                numerator = numerator * 10 + (uint64_t)(*next - '0');
                denominator *= 10;
            }

    next = skip_spaces(next);
    size_t length = word_length(next);
    const Unit *unit = find_unit(units, next, length);
    if (digits == 0 || !unit)
        return -EINVAL;

    unsigned __int128 value = (unsigned __int128)unit->factor * numerator / denominator;
    value += (unsigned __int128)unit->factor * whole;
    if (value > UINT64_MAX)
        return -ERANGE;
    *out = (uint64_t)value;
    *text = skip_spaces(next + length);
    return 0;
}

static int parse_one_term(const char *text, const Unit *units, uint64_t *out)
{
    text = skip_spaces(text);
    TRY(parse_term(&text, units, out));
    return *text == '\0' ? 0 : -EINVAL;
}

int units_parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *out, Error *error)
{
    uint64_t value = 0;
    int r = parse_one_term(text, no_units, &value);
    if (r == -EINVAL)
        return ERROR(error, r, "\"%s\" is not a whole number from %" PRIu64 " to %" PRIu64, text,
                     min, max);
    if (r < 0 || value < min || value > max)
        return ERROR(error, -ERANGE, "%s is not between %" PRIu64 " and %" PRIu64, text, min, max);
    *out = value;
    return 0;
}

int units_parse_size(const char *text, uint64_t *out_bytes, Error *error)
{
    uint64_t bytes = 0;
    int r = parse_one_term(text, size_units, &bytes);
    if (r == -ERANGE)
        return ERROR(error, r, "the size %s is too large", text);
    if (r < 0)
        return ERROR(error, r, "\"%s\" is not a size; try 512K, 100M or 2G", text);
    *out_bytes = bytes;
    return 0;
}

static bool ends_in_unit(const char *start, const char *end)
{
    while (end > start && isspace((unsigned char)end[-1]))
        end--;
    return end > start && isalpha((unsigned char)end[-1]);
}

int units_parse_span(const char *text, uint64_t *out_ns, Error *error)
{
    const char *next = skip_spaces(text);
    int64_t total_ns = 0;
    do {
        uint64_t term_ns = 0;
        int r = parse_term(&next, span_units, &term_ns);
        /* Only the last number may be bare, or `1 000` would be one second. */
        if (r == 0 && *next != '\0' && !ends_in_unit(text, next))
            r = -EINVAL;
        if (r == -EINVAL)
            return ERROR(error, r, "\"%s\" is not a span of time; try 30s, 5min or 7d", text);
        if (r < 0 || __builtin_add_overflow(total_ns, term_ns, &total_ns))
            return ERROR(error, -ERANGE, "the span %s is too long", text);
    } while (*next != '\0');
    *out_ns = (uint64_t)total_ns;
    return 0;
}

int units_parse_switch(const char *text, bool *out, Error *error)
{
    const char *word = skip_spaces(text);
    size_t length = word_length(word);
    bool on = is_among(word, length, "yes y true t on 1");
    bool off = is_among(word, length, "no n false f off 0");
    if (on == off || *skip_spaces(word + length) != '\0')
        return ERROR(error, -EINVAL, "\"%s\" is neither yes nor no", text);
    *out = on;
    return 0;
}

UnitText units_format_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KB", "MB", "GB", "TB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < ARRAY_LEN(names); unit++)
        value /= 1024;

    UnitText out;
    snprintf(out.text, sizeof(out.text), "%.*f %s", unit > 0 && value < 100, value, names[unit]);
    return out;
}

UnitText units_format_span(uint64_t ns)
{
    static const Unit steps[] = {
        {"d", NS_PER_DAY}, {"h", NS_PER_HOUR}, {"min", NS_PER_MINUTE}, {"s", NS_PER_S}};
    UnitText out;
    uint64_t rounded_ns = (ns + NS_PER_S / 2) / NS_PER_S * NS_PER_S;

    for (const Unit *large = steps; large->factor > NS_PER_S; large++) {
        if (rounded_ns < large->factor)
            continue;
        const Unit *small = large + 1;
        unsigned larges = (unsigned)(rounded_ns / large->factor);
        unsigned smalls = (unsigned)(rounded_ns % large->factor / small->factor);
        if (smalls > 0)
            snprintf(out.text, sizeof(out.text), "%u%s %u%s", larges, large->names, smalls,
                     small->names);
        else
            snprintf(out.text, sizeof(out.text), "%u%s", larges, large->names);
        return out;
    }
    if (ns == 0 || ns >= NS_PER_S)
        snprintf(out.text, sizeof(out.text), "%.3gs", (double)ns / (double)NS_PER_S);
    else
        snprintf(out.text, sizeof(out.text), "%.3gms", (double)ns / (double)NS_PER_MS);
    return out;
}
