#include "cli/verbs/explain/view.h"

#include <math.h>

#include "cli/output/coverage.h"
#include "cli/output/terminal.h"
#include "common/base/units.h"

#define SHORT_SPAN_NS (30 * NS_PER_S)

static void append_finding(const ExplainView *view, const Finding *finding,
                           const Terminal *terminal, Buffer *out)
{
    buffer_append_byte(out, '\n');
    terminal_append(terminal, STYLE_BOLD, span_text(finding->span).text, out);
    bool lasts =
        finding->span.end_ns + 2 * NS_PER_S >= coverage_span(&view->findings->coverage).end_ns &&
        finding->occurrences.count == 1;
    buffer_printf(out, "%s\n  %s\n  ", lasts ? ", where the span ends" : "",
                  buffer_text(&finding->summary));
    evidence_append_command(view->given, finding, out);
    buffer_append_byte(out, '\n');
}

static void append_nothing(const ExplainView *view, Buffer *out)
{
    const char *option = unmatched_option(&view->findings->coverage.unmatched);
    if (option)
        buffer_printf(out, "\nNothing was judged, as --%s matches nothing.\n", option);
    else if (view->findings->baseline.end_ns > 0)
        buffer_append_text(out, "\nNothing unusual, against the baseline.\n");
    else if (coverage_duration_ns(&view->findings->coverage) < SHORT_SPAN_NS)
        buffer_append_text(out, "\nNothing unusual, but so short a span has little to compare. "
                                "Choose a longer one, or give --baseline.\n");
    else
        buffer_append_text(out, "\nNothing unusual. What lasted through the whole span shows only "
                                "in a longer one, or against --baseline.\n");
}

int explain_print_text(const ExplainView *view)
{
    const Findings *findings = view->findings;
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    coverage_describe_time(&findings->coverage, &out);
    coverage_describe_budget(&findings->coverage, &out);
    if (view->findings->baseline.end_ns > 0)
        buffer_printf(&out, "Against: %s\n", span_text(findings->baseline).text);
    if (findings->summed_ns > 0)
        buffer_printf(&out,
                      "Note:    the calmest %s were judged by their totals, which can hide a short "
                      "spike; two hours at a time are always read to the second\n",
                      units_format_span(findings->summed_ns / NS_PER_MINUTE * NS_PER_MINUTE).text);
    VEC_FOREACH (finding, &findings->list)
        append_finding(view, finding, &terminal, &out);
    if (findings->list.count == 0)
        append_nothing(view, &out);
    if (findings->left_out > 0)
        buffer_printf(&out, "\nand %zu lesser; --limit 0 shows all\n", findings->left_out);
    return terminal_print(&out);
}

static json_t *span_to_json(Span span)
{
    return json_pack("{s:o, s:o}", "start", output_json_time(span.start_ns), "end",
                     output_json_time(span.end_ns));
}

static void set_names(json_t **object, const Finding *finding)
{
    const char *const names[][2] = {
        {"host", finding->host},
        {"cgroup", finding->cgroup},
        {"program", finding->program},
        {"parent", finding->parent},
        {"function", finding->function},
        {"file", finding->file},
        {"caller", finding->caller},
        {"wait", wait_kind_name(finding->wait)},
        {"on", finding->on},
        {"build_id", finding->build_id},
        {"victim", finding->victim},
        {"victim_cgroup", finding->victim_cgroup},
    };
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (*names[i][1])
            output_json_set(object, names[i][0], json_string(names[i][1]));
    output_json_set_container(object, finding->cgroup);
    if (finding->line > 0)
        output_json_set(object, "line", json_integer(finding->line));
}

static void set_occurrences(json_t **object, const Finding *finding)
{
    json_t *array = json_array();
    VEC_FOREACH (span, &finding->occurrences)
        output_json_append(&array, span_to_json(*span));
    output_json_set(object, "occurrences", array);
    if (finding->period_ns > 0)
        output_json_set(object, "period_seconds", json_real((double)finding->period_ns / NS_PER_S));
}

static json_t *finding_to_json(const ExplainView *view, const Finding *finding)
{
    CLEANUP(buffer_deinit) Buffer command = {0};
    evidence_append_command(view->given, finding, &command);
    json_t *object = command.failed ? NULL : span_to_json(finding->span);
    output_json_set(&object, "kind", json_string(finding_kind_name(finding->kind)));
    output_json_set(&object, "shape", json_string(shape_name(finding->shape)));
    output_json_set(&object, "summary", json_string(buffer_text(&finding->summary)));
    output_json_set(&object, "command", json_string(buffer_text(&command)));
    set_names(&object, finding);
    if (!isnan(finding->before))
        output_json_set(&object, "before", json_real(finding->before));
    output_json_set(&object, "during", json_real(finding->during));
    output_json_set(&object, "unit", json_string(finding->unit));
    set_occurrences(&object, finding);
    return object;
}

int explain_print_json(const ExplainView *view)
{
    const Findings *findings = view->findings;
    json_t *array = json_array();
    VEC_FOREACH (finding, &findings->list)
        output_json_append(&array, finding_to_json(view, finding));
    return output_json(json_pack(
        "{s:o, s:o, s:o, s:I, s:f}", "coverage", coverage_to_json(&findings->coverage), "baseline",
        view->findings->baseline.end_ns > 0 ? span_to_json(findings->baseline) : json_null(),
        "findings", array, "left_out", (json_int_t)findings->left_out, "summed_seconds",
        (double)findings->summed_ns / NS_PER_S));
}
