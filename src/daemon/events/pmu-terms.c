#include "daemon/events/pmu-terms.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

typedef struct Encoder {
    const Pmus *pmus;
    const char *pmu;
    Event *event;
    Error *error;
    struct perf_event_attr attr;
    char wanted[NAME_MAX + 1]; /* a term that an alias leaves to the user, until it is given */
} Encoder;

static char *trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static bool parse_value(const char *text, uint64_t *out)
{
    char *end;
    errno = 0;
    *out = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0;
}

static __u64 *config_named(struct perf_event_attr *attr, const char *name)
{
    if (text_equal(name, "config"))
        return &attr->config;
    if (text_equal(name, "config1"))
        return &attr->config1;
    return text_equal(name, "config2") ? &attr->config2 : NULL;
}

/* Spreads a value over the bits that a format such as `config:0-7,32-35` names, lowest first. */
static int fill_format(Encoder *encoder, const char *term, char *format, uint64_t value)
{
    Error *error = encoder->error;
    __u64 *config = config_named(&encoder->attr, strsep(&format, ":"));
    CpuSet bits; /* the same notation */
    if (!config || !format || cpuset_parse(format, &bits, NULL) < 0 || cpuset_next(&bits, 64) >= 0)
        return ERROR(error, -EINVAL, "the format of the term %s is not supported", term);

    CPUSET_FOREACH (bit, &bits) {
        *config = (*config & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
        value >>= 1;
    }
    if (value != 0)
        return ERROR(encoder->error, -EINVAL, "the value of %s does not fit its %d bits", term,
                     cpuset_count(&bits));
    return 0;
}

static int refuse_with_choices(Error *error, const TextList *choices)
{
    for (size_t i = 0; i < choices->count; i++)
        error_format(error, 0, "%s%s %s", error->text, i == 0 ? "; it has" : ",",
                     choices->items[i]);
    return -EINVAL;
}

static int refuse_term(const Encoder *encoder, const char *term)
{
    CLEANUP(text_list_deinit) TextList terms = {0};
    TRY(pmus_list_folder(encoder->pmus, encoder->pmu, "format", &terms));
    error_format(encoder->error, 0, "the PMU %s has no term or event \"%s\"", encoder->pmu, term);
    return refuse_with_choices(encoder->error, &terms);
}

static int set_term(Encoder *encoder, const char *term, const char *text)
{
    if (text_equal(text, "?")) {
        snprintf(encoder->wanted, sizeof(encoder->wanted), "%s", term);
        return 0;
    }
    if (text_equal(term, encoder->wanted))
        encoder->wanted[0] = '\0';
    if (text_equal(term, "name") && text[0] != '\0') {
        snprintf(encoder->event->name, EVENT_NAME_MAX + 1, "%s", text);
        return 0;
    }

    uint64_t value;
    if (!parse_value(text, &value))
        return ERROR(encoder->error, -EINVAL, "%s needs a number such as 60 or 0x3c", term);
    char format[PMU_LINE_BYTES];
    if (pmus_read(encoder->pmus, encoder->pmu, "format", term, format) >= 0)
        return fill_format(encoder, term, format, value);

    __u64 *config = config_named(&encoder->attr, term);
    if (config) {
        *config = value;
    } else if (text_equal(term, "period") || text_equal(term, "freq")) {
        encoder->attr.freq = term[0] == 'f';
        encoder->attr.sample_period = value;
    } else {
        return refuse_term(encoder, term);
    }
    return 0;
}

/* Beside each alias may lie files that describe it, such as ALIAS.scale. */
static bool is_alias_name(const char *name)
{
    return !strchr(name, '.');
}

static bool has_alias(const Pmus *pmus, const char *pmu, const char *alias,
                      char terms[PMU_LINE_BYTES])
{
    return is_alias_name(alias) && pmus_read(pmus, pmu, "events", alias, terms) >= 0;
}

static void read_unit(const Encoder *encoder, const char *alias)
{
    Event *event = encoder->event;
    char file[PATH_MAX];
    char line[PMU_LINE_BYTES];
    snprintf(file, sizeof(file), "%s.scale", alias);
    if (pmus_read(encoder->pmus, encoder->pmu, "events", file, line) >= 0) {
        double scale = strtod(line, NULL);
        event->scale = isfinite(scale) && scale > 0 ? scale : 0;
    }
    snprintf(file, sizeof(file), "%s.unit", alias);
    if (pmus_read(encoder->pmus, encoder->pmu, "events", file, line) >= 0)
        snprintf(event->unit, sizeof(event->unit), "%s", line);
}

static int set_terms(Encoder *encoder, const char *terms, bool in_alias)
{
    char copy[PMU_LINE_BYTES];
    snprintf(copy, sizeof(copy), "%s", terms);
    char *rest = copy;
    for (char *value; (value = strsep(&rest, ","));) {
        const char *term = trim(strsep(&value, "="));
        char alias[PMU_LINE_BYTES];
        if (!value && !in_alias && has_alias(encoder->pmus, encoder->pmu, term, alias)) {
            TRY(set_terms(encoder, alias, true));
            read_unit(encoder, term);
        } else if (value || term[0] != '\0') {
            TRY(set_term(encoder, term, value ? trim(value) : "1"));
        }
    }
    return 0;
}

static int refuse_pmu(const Pmus *pmus, const char *pmu, Error *error)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(pmus_list(pmus, &names));
    error_format(error, 0, "this machine has no PMU \"%s\"%s", pmu,
                 pmus->core_count == 0 && text_after(pmu, "cpu") ? " (no hardware counters)" : "");
    return refuse_with_choices(error, &names);
}

static int add_code(const Pmus *pmus, const char *pmu, const char *terms, Event *event,
                    Error *error)
{
    Encoder encoder = {.pmus = pmus, .pmu = pmu, .event = event, .error = error};
    if (pmus_read_type(pmus, pmu, &encoder.attr.type) < 0)
        return refuse_pmu(pmus, pmu, error);
    TRY(set_terms(&encoder, terms, false));
    if (encoder.wanted[0] != '\0')
        return ERROR(error, -EINVAL, "it needs a value for the term %s", encoder.wanted);

    const CorePmu *core = pmus_core_named(pmus, pmu);
    event->per_socket = !core && pmus_read_cpus(pmus, pmu, "cpumask", &event->socket_cpus) >= 0;
    event->codes[event->code_count++] =
        (EventCode){encoder.attr, pmus_are_hybrid(pmus) ? core : NULL};
    return 0;
}

int pmu_terms_parse(const Pmus *pmus, const char *pmu, const char *terms, Event *event,
                    Error *error)
{
    if (!text_equal(pmu, "cpu") || pmus->core_count == 0)
        return add_code(pmus, pmu, terms, event, error);
    for (size_t i = 0; i < pmus->core_count; i++)
        TRY(add_code(pmus, pmus->cores[i].name, terms, event, error));
    return 0;
}

int pmu_terms_find_alias(const Pmus *pmus, const char *alias, Event *event, Error *error)
{
    char terms[PMU_LINE_BYTES];
    for (size_t i = 0; i < pmus->core_count; i++)
        if (has_alias(pmus, pmus->cores[i].name, alias, terms))
            TRY(add_code(pmus, pmus->cores[i].name, alias, event, error));
    if (event->code_count > 0)
        return 0;

    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(pmus_list(pmus, &names));
    const char *found = NULL;
    VEC_FOREACH (pmu, &names) {
        if (!has_alias(pmus, *pmu, alias, terms))
            continue;
        if (found)
            return ERROR(error, -EINVAL, "several PMUs have it, such as %s and %s", found, *pmu);
        found = *pmu;
    }
    return found ? add_code(pmus, found, alias, event, error) : -ENOENT;
}

void pmu_terms_find_socket(const Pmus *pmus, uint32_t type, Event *event)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    if (type < PERF_TYPE_MAX || pmus_list(pmus, &names) < 0)
        return;
    VEC_FOREACH (pmu, &names) {
        uint32_t its_type;
        if (pmus_read_type(pmus, *pmu, &its_type) >= 0 && its_type == type)
            event->per_socket = pmus_read_cpus(pmus, *pmu, "cpumask", &event->socket_cpus) >= 0;
    }
}

static int visit_pmu(const Pmus *pmus, const char *pmu, const NameVisitor *visitor)
{
    CLEANUP(text_list_deinit) TextList aliases = {0};
    TRY(pmus_list_folder(pmus, pmu, "events", &aliases));
    VEC_FOREACH (alias, &aliases) {
        char name[EVENT_NAME_MAX + 1];
        char terms[PMU_LINE_BYTES];
        snprintf(name, sizeof(name), "%s/%s/", pmu, *alias);
        if (has_alias(pmus, pmu, *alias, terms))
            TRY(visitor->visit(visitor->context, SOURCE_SYSFS, name, terms));
    }
    return 0;
}

int pmu_terms_visit(const Pmus *pmus, const NameVisitor *visitor)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(pmus_list(pmus, &names));
    VEC_FOREACH (pmu, &names)
        TRY(visit_pmu(pmus, *pmu, visitor));
    return 0;
}
