#include "cli/verbs/report/view.h"

#include <inttypes.h>

#include "cli/output/coverage.h"
#include "cli/output/resources.h"
#include "cli/verbs/report/timeline.h"
#include "cli/verbs/report/tree.h"
#include "cli/verbs/report/unnamed.h"
#include "common/base/units.h"

static void describe_waiting(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Selection *selection = &report->selection;
    double weight = count_estimate(report->rankings[RELATION_NONE]->total);
    terminal_append(terminal, STYLE_BOLD, "Waiting time", out);
    buffer_printf(out, " by %s", grouping_name(report->by));
    size_t named = 0;
    for (WaitKind kind = 0; kind < WAIT_KINDS; kind++)
        if (selection->waits >> kind & 1)
            buffer_printf(out, "%s%s", named++ ? ", " : " (", wait_kind_name(kind));
    buffer_printf(out, "%s: %.2f seconds, %.2f threads%s\n", named ? ")" : "", weight / NS_PER_S,
                  weight / (double)MAX(report->view.duration_ns, 1),
                  selection->without_idle || named ? "" : ", idle included");
}

static void describe_amount(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Ranking *ranking = report->rankings[RELATION_NONE];
    const char *unit = ranking_text(ranking, ranking->unit);
    uint64_t total = ranking->total.weight;
    terminal_append(terminal, STYLE_BOLD, ranking_text(ranking, ranking->event), out);
    buffer_printf(out, " by %s: %" PRIu64 " %s", grouping_name(report->by), total,
                  text_equal(unit, UNIT_COUNT) ? "in all" : unit);
    if (text_equal(unit, UNIT_BYTES))
        buffer_printf(out, " (%s)", units_format_size(total).text);
    if (text_equal(unit, UNIT_NANOSECONDS))
        buffer_printf(out, " (%.3f seconds)", (double)total / NS_PER_S);
    buffer_append_byte(out, '\n');
}

static void describe_event(const Report *report, const Terminal *terminal, Buffer *out)
{
    const Ranking *ranking = report->rankings[RELATION_NONE];
    const char *event = ranking->event ? ranking_text(ranking, ranking->event) : "no event";
    double weight = count_estimate(ranking->total);
    terminal_append(terminal, STYLE_BOLD,
                    ranking_is_of_time(ranking) ? "On-CPU time" : "On-CPU events", out);
    buffer_printf(out, " by %s (%s): ", grouping_name(report->by), event);
    if (ranking_is_of_time(ranking) && (ranking->lacks & LACKS_DURATION))
        buffer_printf(out, "%.2f CPU seconds", weight / NS_PER_S);
    else if (ranking_is_of_time(ranking))
        buffer_printf(out, "%.2f CPU seconds, %.2f cores", weight / NS_PER_S,
                      weight / (double)MAX(report->view.duration_ns, 1));
    else
        buffer_printf(out, "%" PRIu64 " events", ranking->total.weight + ranking->total.missed);
    bool has_idle =
        !report->selection.without_idle || (report->by == BY_CPU && !report->coverage.idle);
    buffer_append_text(out, has_idle ? ", idle included\n" : "\n");
}

static int render_ranking(const Report *report, const Ranking *ranking, const Terminal *terminal,
                          Buffer *out)
{
    buffer_append_byte(out, '\n');
    if (ranking->relation != RELATION_NONE) {
        bool callers = ranking->relation == RELATION_CALLERS;
        buffer_printf(out, "%s of ", callers ? "Callers" : "Callees");
        text_append_clean(out, ranking->function, strlen(ranking->function));
        buffer_printf(out, " (%.1f%% in all, %.1f%% %s):\n",
                      ranking_share(ranking, ranking->focused.weight),
                      ranking_share(ranking, ranking->alone.weight),
                      callers ? "with no known caller" : "in itself");
    }
    CLEANUP(table_deinit) Table table = {0};
    TRY(ranking_to_table(ranking, &report->view, &table));
    return table_render(&table, terminal, out);
}

int report_print_text(const Report *report)
{
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    if (coverage_is_all_paused(&report->coverage)) {
        buffer_append_text(&out, "Nothing was sampled: the recording was paused.\n");
        coverage_describe(&report->coverage, &out);
        return terminal_print(&out);
    }
    if (report->selection.kind == SAMPLE_WAITING)
        describe_waiting(report, &terminal, &out);
    else if (report->coverage.is_not_cpu)
        describe_amount(report, &terminal, &out);
    else
        describe_event(report, &terminal, &out);
    coverage_describe(&report->coverage, &out);
    held_back_describe(&report->resources, &report->selection, &out);
    if (report->coverage.samples == 0) {
        buffer_append_text(&out, "\nNo sample matches the selection.\n");
        return terminal_print(&out);
    }
    if (report->has_timeline)
        report_draw_timeline(report, &terminal, &out);
    if (report->has_tree)
        TRY(report_render_tree(report, &terminal, &out));
    for (size_t i = report_has_neighbours(report) || report->has_tree; i < RELATIONS; i++)
        if (report->rankings[i])
            TRY(render_ranking(report, report->rankings[i], &terminal, &out));
    unnamed_describe(report->rankings[RELATION_NONE], report->coverage.under_way, &out);
    return terminal_print(&out);
}

static json_t *focus_to_json(const Ranking *ranking, const RankingView *view)
{
    return json_pack("{s:o, s:o, s:o, s:o}", "function", output_json_text(ranking->function),
                     "total", ranking_count_to_json(ranking, view, ranking->focused), "alone",
                     ranking_count_to_json(ranking, view, ranking->alone), "rows",
                     ranking_to_json(ranking, view));
}

int report_print_json(const Report *report)
{
    const Ranking *ranking = report->rankings[RELATION_NONE];
    const RankingView *view = &report->view;
    json_t *object = json_pack("{s:s, s:s, s:s}", "by", grouping_name(report->by), "event",
                               ranking_text(ranking, ranking->event), "unit",
                               ranking_text(ranking, ranking->unit));
    output_json_set(&object, "coverage", coverage_to_json(&report->coverage));
    output_json_set(&object, "held_back",
                    held_back_to_json(&report->resources, &report->selection));
    output_json_set(&object, "total", ranking_count_to_json(ranking, view, ranking->total));
    output_json_set(&object, "rows", ranking_to_json(ranking, view));
    output_json_set(&object, "unnamed", unnamed_to_json(ranking, report->coverage.under_way));
    if (report->rankings[RELATION_CALLERS])
        output_json_set(&object, "callers",
                        focus_to_json(report->rankings[RELATION_CALLERS], view));
    if (report->rankings[RELATION_CALLEES])
        output_json_set(&object, "callees",
                        focus_to_json(report->rankings[RELATION_CALLEES], view));
    if (report->has_tree)
        output_json_set(&object, "tree", report_tree_to_json(report));
    if (report->has_timeline)
        report_set_timeline(&report->timeline, &object);
    return output_json(object);
}
