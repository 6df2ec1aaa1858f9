#include "daemon/events/parse.h"

#include <ctype.h>
#include <stdio.h>

#include "daemon/events/generic.h"
#include "daemon/events/libpfm.h"
#include "daemon/events/names.h"
#include "daemon/events/pmu-terms.h"
#include "daemon/events/tracepoints.h"

#define MODIFIERS "ukhpPGHID"
#define SEPARATORS ", \t\r\n"

enum {
    PRECISE_MAX = 3,
    ARM_COMMON_EVENTS = 0x40, /* lower codes mean the same on every Arm core */
};

static bool has(const char *modifiers, char letter)
{
    return strchr(modifiers, letter) != NULL;
}

static void modify_attr(struct perf_event_attr *attr, const char *modifiers, unsigned precise)
{
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !has(modifiers, 'u');
        attr->exclude_kernel = !has(modifiers, 'k');
        attr->exclude_hv = !has(modifiers, 'h');
    }
    if (precise > 0) {
        attr->precise_ip = precise;
        attr->exclude_guest = true; /* precise sampling does not reach into guests */
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !has(modifiers, 'G');
        attr->exclude_host = !has(modifiers, 'H');
    }
    attr->exclude_idle |= has(modifiers, 'I');
    attr->pinned |= has(modifiers, 'D');
}

static int apply_modifiers(Event *event, const char *modifiers, Error *error)
{
    unsigned precise = 0;
    for (const char *letter = modifiers; *letter; letter++) {
        if (!has(MODIFIERS ":", *letter))
            return ERROR(error, -EINVAL,
                         "\"%s\" are not modifiers; those are u, k, h, p, P, G, "
                         "H, I and D",
                         modifiers);
        precise += *letter == 'p';
    }
    if (precise > PRECISE_MAX)
        return ERROR(error, -EINVAL, "the most precise is :ppp");

    event->most_precise = has(modifiers, 'P');
    event->modes_given |= strpbrk(modifiers, "ukh") != NULL;
    for (size_t i = 0; i < event->code_count; i++)
        modify_attr(&event->codes[i].attr, modifiers, event->most_precise ? PRECISE_MAX : precise);
    return 0;
}

static bool is_generic_hardware(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE;
}

static bool is_core_type(const Pmus *pmus, uint32_t type)
{
    if (type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_TRACEPOINT)
        return false;
    for (size_t i = 0; i < pmus->core_count; i++)
        if (pmus->cores[i].type == type)
            return true;
    return type == PERF_TYPE_RAW || is_generic_hardware(type);
}

static void add_core_code(Event *event, const CorePmu *core, struct perf_event_attr attr)
{
    if (is_generic_hardware(attr.type))
        attr.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
    else
        attr.type = core->type;
    event->codes[event->code_count++] = (EventCode){attr, core};
}

/* For a code that means the same on every kind of core. */
static int add_everywhere(const Pmus *pmus, Event *event, const struct perf_event_attr *attr)
{
    if (pmus_are_hybrid(pmus) && is_core_type(pmus, attr->type))
        for (size_t i = 0; i < pmus->core_count; i++)
            add_core_code(event, &pmus->cores[i], *attr);
    else
        event->codes[event->code_count++] = (EventCode){.attr = *attr};
    return 0;
}

/*
 * libpfm4 knows one kind of core, by default the first CPU's. Elsewhere its code is another event.
 */
static int add_for_model(const Pmus *pmus, Event *event, const struct perf_event_attr *attr)
{
    const CorePmu *core = pmus_core_of_cpu(pmus, 0);
    if (!core || !pmus_are_hybrid(pmus) || !is_core_type(pmus, attr->type) ||
        is_generic_hardware(attr->type))
        return add_everywhere(pmus, event, attr);
    if (text_after(core->name, "armv") && attr->config < ARM_COMMON_EVENTS)
        return add_everywhere(pmus, event, attr);

    for (size_t i = 0; i < pmus->core_count; i++)
        if (pmus->cores[i].type == attr->type)
            core = &pmus->cores[i];
    add_core_code(event, core, *attr);
    return 0;
}

static bool parse_raw(const char *name, struct perf_event_attr *attr)
{
    if (name[0] != 'r')
        return false;
    const char *digits = text_after(name, "r0x") ?: name + 1;
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (count == 0 || count > 16 || digits[count] != '\0')
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(digits, NULL, 16);
    return true;
}

/* Finds a name that has none of perf's modifiers. -ENOENT if no source knows it. */
static int find_name(const Pmus *pmus, const char *name, Event *event, Error *error)
{
    struct perf_event_attr attr = {0};
    if (generic_find(name, &attr) || parse_raw(name, &attr) || tracepoint_find(pmus, name, &attr))
        return add_everywhere(pmus, event, &attr);

    int r = libpfm_find(name, &attr, error);
    if (r == -ENOENT)
        return pmu_terms_find_alias(pmus, name, event, error);
    TRY(r);
    event->modes_given = attr.exclude_user || attr.exclude_kernel;
    pmu_terms_find_socket(pmus, attr.type, event);
    return add_for_model(pmus, event, &attr);
}

/* The colon before the last word of `name`, if that word is made of perf's modifiers. */
static char *last_modifiers(char *name)
{
    char *colon = strrchr(name, ':');
    return colon && colon[1] != '\0' && colon[1 + strspn(colon + 1, MODIFIERS)] == '\0' ? colon
                                                                                        : NULL;
}

/*
 * Whether what stands before the first colon is perf's name, so that the modifiers are perf's too.
 */
static bool starts_generic(const char *text)
{
    char head[EVENT_NAME_MAX + 1];
    struct perf_event_attr attr;
    snprintf(head, sizeof(head), "%.*s", (int)strcspn(text, ":"), text);
    return generic_find(head, &attr);
}

/*
 * A last word such as `I` can be a unit mask or one of perf's modifiers, so the longest name that
 * is known wins.
 */
static int parse_named(const Pmus *pmus, const char *text, Event *event, Error *error)
{
    char name[EVENT_NAME_MAX + 1];
    snprintf(name, sizeof(name), "%s", text);
    bool generic = starts_generic(name);
    for (;;) {
        char *colon = last_modifiers(name);
        int r = generic && colon ? -ENOENT : find_name(pmus, name, event, error);
        if (r >= 0)
            return apply_modifiers(event, text + strlen(name), error);
        if (!colon)
            return r == -ENOENT || r == -EINVAL ? event_names_explain(pmus, name, r, error) : r;
        *colon = '\0';
    }
}

static int parse_with_slashes(const Pmus *pmus, const char *text, Event *event, Error *error)
{
    char copy[EVENT_NAME_MAX + 1];
    snprintf(copy, sizeof(copy), "%s", text);
    char *rest = copy;
    const char *pmu = strsep(&rest, "/");
    const char *terms = strsep(&rest, "/");
    if (!rest)
        return ERROR(error, -EINVAL, "the closing slash is missing, as in %s/%s/", pmu, terms);
    TRY(pmu_terms_parse(pmus, pmu, terms, event, error));
    return apply_modifiers(event, rest, error);
}

static int parse_span(const Pmus *pmus, const char *text, size_t size, Event *out, Error *error)
{
    for (; size > 0 && isspace((unsigned char)text[0]); size--)
        text++;
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    if (size == 0)
        return ERROR(error, -EINVAL, "an event's name is empty; \"perfsnap events\" lists them");
    if (size > EVENT_NAME_MAX)
        return ERROR(error, -EINVAL, "the event %.40s... is longer than %d bytes", text,
                     EVENT_NAME_MAX);

    Event event = {0};
    const char *name = memcpy(event.typed, text, size);
    memcpy(event.name, text, size);
    Error cause = {0};
    int r;
    if (strpbrk(name, "{}"))
        r = ERROR(&cause, -EINVAL, "events are not grouped here; leave the braces out");
    else if (strchr(name, '/'))
        r = parse_with_slashes(pmus, name, &event, &cause);
    else if (strchr(name, ','))
        r = ERROR(&cause, -EINVAL, "one event is wanted here, not a list");
    else
        r = parse_named(pmus, name, &event, &cause);
    if (r < 0)
        return ERROR(error, r, "cannot use the event %s: %s", name, error_text(&cause, r));

    event.hardware = is_core_type(pmus, event.codes[0].attr.type);
    *out = event;
    return 0;
}

int event_parse(const Pmus *pmus, const char *text, Event *out, Error *error)
{
    return parse_span(pmus, text, strlen(text), out, error);
}

/* The length of a list's first item. Between a PMU's slashes, commas separate terms. */
static size_t item_length(const char *text)
{
    bool in_terms = false;
    size_t length = 0;
    for (; text[length] != '\0' && (in_terms || !strchr(SEPARATORS, text[length])); length++)
        in_terms ^= text[length] == '/';
    return length;
}

int event_parse_list(const Pmus *pmus, const char *text, EventList *out, Error *error)
{
    text += strspn(text, SEPARATORS);
    do {
        if (out->count == EVENT_LIST_MAX)
            return ERROR(error, -E2BIG, "more than %d events were named", EVENT_LIST_MAX);
        Event event;
        size_t length = item_length(text);
        TRY(parse_span(pmus, text, length, &event, error));
        TRY(VEC_PUSH(out, event));
        text += length + strspn(text + length, SEPARATORS);
    } while (*text != '\0');
    return 0;
}
