#include "cli/verbs/explain/evidence.h"

#include <time.h>

#include "cli/options/selection.h"
#include "cli/output/advice.h"

#define ABSENT_SHARE 0.02 /* of the rate during: with less before, there is nothing to compare */

/* Which of a finding's own names narrow its command. They take the place of the user's. */
typedef struct Narrowing {
    bool by_program, by_cgroup, by_wait;
    bool whole_host; /* none of the user's filters holds */
} Narrowing;

static void append_word(Buffer *out, const char *word)
{
    CLEANUP(buffer_deinit) Buffer clean = {0};
    text_append_clean(&clean, word, strlen(word));
    out->failed |= clean.failed;
    buffer_append_byte(out, ' ');
    text_append_quoted(out, buffer_text(&clean));
}

static void append_option(Buffer *out, const char *name, const char *value)
{
    buffer_printf(out, " --%s", name);
    if (value)
        append_word(out, value);
}

/* `2026-12-25T03:12:00+01:00`, or with `Z`. */
static void append_time(Buffer *out, uint64_t ns)
{
    time_t seconds = (time_t)(ns / NS_PER_S);
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    char text[32];
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &parts);
    long minutes = labs(parts.tm_gmtoff) / 60;
    if (minutes == 0)
        buffer_printf(out, "%sZ", text);
    else
        buffer_printf(out, "%s%c%02ld:%02ld", text, parts.tm_gmtoff < 0 ? '-' : '+', minutes / 60,
                      minutes % 60);
}

static void append_span(Buffer *out, const char *first, const char *between, Span span)
{
    buffer_append_text(out, first);
    append_time(out, span.start_ns);
    buffer_append_text(out, between);
    append_time(out, span.end_ns + NS_PER_S - 1);
}

static void append_question(Buffer *out, const char *options, Span before, Span during)
{
    buffer_printf(out, "%s%s", before.end_ns > 0 ? "diff" : "report", options);
    if (before.end_ns > 0) {
        append_span(out, " --before ", "..", before);
        append_span(out, " --after ", "..", during);
    } else {
        append_span(out, " --since ", " --until ", during);
    }
}

/* A timeline shows the whole incident, and the quiet time beside it. */
static Span timeline_span(const Finding *finding)
{
    Span span = finding->span, before = finding->evidence.before;
    if (before.end_ns == 0)
        return span;
    return (Span){MIN(span.start_ns, before.start_ns), MAX(span.end_ns, before.end_ns)};
}

static Narrowing append_verb(const Finding *finding, Buffer *out)
{
    Evidence evidence = finding->evidence;
    bool in_cgroup = *finding->cgroup && !text_equal(finding->cgroup, "/");
    switch (evidence.kind) {
    case EVIDENCE_FUNCTIONS:
        if (finding->before < ABSENT_SHARE * finding->during)
            evidence.before = (Span){0};
        append_question(out, "", evidence.before, evidence.during);
        return (Narrowing){.by_program = *finding->program != '\0',
                           .by_cgroup = in_cgroup,
                           .by_wait = finding->wait != WAIT_NONE};
    case EVIDENCE_PROGRAMS:
        append_question(out, " --by program", evidence.before, evidence.during);
        return (Narrowing){.whole_host = true};
    case EVIDENCE_PARENTS:
        append_question(out, " --by parent", (Span){0}, evidence.during);
        return (Narrowing){.by_cgroup = in_cgroup};
    default: {
        bool by_process = evidence.kind == EVIDENCE_PROCESS_RESOURCES;
        buffer_printf(out, "resources%s --timeline", by_process ? " --by process" : "");
        append_span(out, " --since ", " --until ", timeline_span(finding));
        return (Narrowing){.by_program = by_process, .by_cgroup = in_cgroup};
    }
    }
}

static bool is_carried(const GivenSelection *given, int option, Narrowing narrowing)
{
    switch (option) {
    case OPTION_SINCE:
    case OPTION_UNTIL:
    case OPTION_WAITING:
    case OPTION_WAIT:
    case OPTION_IDLE:
        return false;
    case OPTION_HISTORY:
    case OPTION_LABEL:
    case OPTION_NATIVE:
        return true;
    case OPTION_HOST:
        return !given->has_many_hosts;
    case OPTION_EVENT:
        return !narrowing.by_wait;
    case OPTION_COMM:
        return !narrowing.whole_host && !narrowing.by_program;
    case OPTION_CGROUP:
    case OPTION_UNIT:
        return !narrowing.whole_host && !narrowing.by_cgroup;
    default:
        return !narrowing.whole_host;
    }
}

static void append_paths(const TextList *paths, Buffer *out)
{
    bool has_dash = false;
    VEC_FOREACH (path, paths)
        has_dash |= **path == '-';
    buffer_append_text(out, has_dash ? " --" : "");
    VEC_FOREACH (path, paths)
        append_word(out, *path);
}

void evidence_append_command(const GivenSelection *given, const Finding *finding, Buffer *out)
{
    advice_append_perfsnap(out, "");
    Narrowing narrowing = append_verb(finding, out);
    if (narrowing.by_wait)
        append_option(out, "wait", wait_kind_name(finding->wait));
    if (narrowing.by_program)
        append_option(out, "comm", finding->program);
    if (narrowing.by_cgroup)
        append_option(out, "cgroup", finding->cgroup);
    if (given->has_many_hosts && *finding->host)
        append_option(out, "host", finding->host);
    VEC_FOREACH (option, &given->options)
        if (is_carried(given, option->id, narrowing))
            append_option(out, option->name, option->value);
    append_paths(given->paths, out);
}
