#include "cli/verbs/top/heading.h"

#include <inttypes.h>

#include "cli/output/coverage.h"
#include "cli/output/resources.h"
#include "common/base/units.h"

static void append_clean(const char *text, Buffer *out)
{
    text_append_clean(out, text, strlen(text));
}

static void append_clock(uint64_t ns, Buffer *out)
{
    char time[16] = "";
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)(ns / NS_PER_S)}, &parts))
        strftime(time, sizeof(time), "%T", &parts);
    buffer_append_text(out, time);
}

static bool is_of_waiting(const Answer *answer)
{
    return browser_page(answer->browser)->tab == TAB_WAITING;
}

static double seconds_of(const Answer *answer)
{
    return (double)coverage_duration_ns(&answer->coverage) / (double)NS_PER_S;
}

static void append_subject(const Answer *answer, Buffer *out)
{
    const Ranking *ranking = answer->ranking;
    const char *event = ranking ? ranking_text(ranking, ranking->event) : "resources";
    append_clean(*event ? event : is_of_waiting(answer) ? EVENT_WAITING : "CPU", out);
    buffer_printf(out, " by %s", grouping_name(browser_grouping(answer->browser)));
}

static void append_samples(const Answer *answer, uint64_t samples, Buffer *out)
{
    const Coverage *coverage = &answer->coverage;
    buffer_printf(out, "%" PRIu64 " samples, %" PRIu64 " lost", samples, coverage->lost);
    if (is_of_waiting(answer) && coverage->idle > 0)
        buffer_printf(out, "; %" PRIu64 " idle left out", coverage->idle);
    buffer_append_text(out, answer->is_estimated ? "; rates estimated" : "");
}

void heading_append_printed(const Answer *answer, Buffer *out)
{
    bool is_live = answer->browser->is_live;
    if (is_live)
        append_clock(coverage_span(&answer->coverage).end_ns, out);
    else
        buffer_append_text(out, span_text(answer->browser->span).text);
    buffer_append_text(out, "  ");
    append_subject(answer, out);
    buffer_printf(out, ", %s CPU in %s%.1f s: ", is_of_waiting(answer) ? "off" : "on",
                  is_live ? "the last " : "", seconds_of(answer));
    append_samples(answer, answer->coverage.samples, out);
    buffer_append_byte(out, '\n');
}

void heading_append_time(const Answer *answer, Buffer *out)
{
    const Browser *browser = answer->browser;
    if (!browser->is_live) {
        buffer_printf(out, "%s (%s)", span_text(browser->span).text,
                      units_format_span(browser->span.end_ns - browser->span.start_ns).text);
        return;
    }
    buffer_append_text(out, browser->frozen ? "frozen" : "live");
    if (answer->coverage.spans.count == 0)
        return;
    buffer_printf(out, ", the %.1f s up to ", seconds_of(answer));
    append_clock(coverage_span(&answer->coverage).end_ns, out);
}

void heading_append_total(const Answer *answer, Buffer *out)
{
    const Ranking *ranking = answer->ranking;
    append_subject(answer, out);
    buffer_append_text(out, !ranking && answer->browser->by_memory ? ", most memory first" : "");
    if (!ranking || answer->coverage.sampled.count == 0)
        return;
    buffer_append_text(out, browser_is_cumulative(answer->browser) ? ", cumulative: " : ": ");
    if (ranking_is_of_time(ranking))
        buffer_printf(out, "%.2f %s, ",
                      count_estimate(ranking->total) /
                          (double)coverage_duration_ns(&answer->coverage),
                      is_of_waiting(answer) ? "threads" : "cores");
    append_samples(answer, ranking->total.samples, out);
}

static void append_step(const Browser *browser, const Page *page, Buffer *out)
{
    static const char *const aspects[] = {"", "callers of ", "callees of ", "lines of "};
    bool is_top = page == browser_page(browser);
    if (!browser_is_narrowed_by(browser, page) &&
        (page->aspect == ASPECT_SAMPLES || browser_aspect(browser) == ASPECT_SAMPLES))
        return;
    buffer_printf(out, " > %s", is_top ? aspects[page->aspect] : "");
    item_describe(&page->item, out);
}

void heading_append_path(const Browser *browser, const Terminal *terminal, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    const char *filter = browser_page(browser)->filter;
    for (size_t first = 1; first == 1 || first < browser->pages.count; first++) {
        buffer_truncate(&path, 0);
        buffer_append_text(&path, first == 1 ? "All" : "...");
        for (size_t i = first; i < browser->pages.count; i++)
            append_step(browser, &browser->pages.items[i], &path);
        buffer_append_text(&path, *filter ? "  /" : "");
        append_clean(filter, &path);
        if (terminal_text_width(buffer_text(&path)) <= terminal->width)
            break;
    }
    terminal_append_fitted(terminal, buffer_text(&path), terminal->width, out);
    out->failed |= path.failed;
}

static void append_relation(const Ranking *ranking, Buffer *out)
{
    if (ranking->relation != RELATION_NONE && ranking->focused.samples > 0)
        buffer_printf(out, "It has %.1f%% in all, %.1f%% %s\n",
                      ranking_share(ranking, ranking->focused.weight),
                      ranking_share(ranking, ranking->alone.weight),
                      ranking->relation == RELATION_CALLERS ? "with no known caller" : "in itself");
}

static bool bears_on_view(const Answer *answer, const ResourceRow *row)
{
    VEC_FOREACH (page, &answer->browser->pages)
        if (row->scope == USAGE_OF_CGROUP && browser_is_narrowed_by(answer->browser, page) &&
            item_is_apart_from_cgroup(&page->item, resource_text(&answer->resources, row->name)))
            return false;
    return true;
}

static void append_held_back(const Answer *answer, const Selection *selection, Buffer *out)
{
    ResourceTable narrowed = answer->resources; /* it borrows all but the list of rows */
    narrowed.rows = (__typeof__(narrowed.rows)){0};
    VEC_FOREACH (row, &answer->resources.rows)
        if (bears_on_view(answer, row))
            out->failed |= VEC_PUSH(&narrowed.rows, *row) < 0;
    held_back_describe(&narrowed, selection, out);
    VEC_DEINIT(&narrowed.rows);
}

void heading_append_notes(const Answer *answer, const Selection *selection, Buffer *out)
{
    const Browser *browser = answer->browser;
    if (answer->ranking)
        append_relation(answer->ranking, out);
    if (browser->is_live || *answer->problem.text)
        return;

    uint64_t sampled_ns = coverage_duration_ns(&answer->coverage);
    if (sampled_ns + GAP_MIN_NS <= browser->span.end_ns - browser->span.start_ns && sampled_ns > 0)
        buffer_printf(out, "Note:    only %s of the span was recorded\n",
                      units_format_span(sampled_ns).text);
    if (answer->coverage.without_threads.count > 0)
        buffer_printf(
            out, "Note:    %s are left out, as the history has merged their threads\n",
            units_format_span(span_list_duration_ns(&answer->coverage.without_threads)).text);
    if (answer->coverage.undecided > 0)
        buffer_printf(out,
                      "Note:    %" PRIu64
                      " thinned samples may have held the function of --focus or --ignore\n",
                      answer->coverage.undecided);
    if (answer->ranking) {
        coverage_describe_caveats(&answer->coverage, out);
        append_held_back(answer, selection, out);
    }
}

void heading_append_absence(const Answer *answer, Buffer *out)
{
    const Browser *browser = answer->browser;
    const Ranking *ranking = answer->ranking;
    if (*answer->problem.text)
        append_clean(answer->problem.text, out);
    else if (answer->rows.count > 0)
        buffer_append_text(out, "No row matches the filter; Esc drops it.");
    else if (coverage_is_all_paused(&answer->coverage))
        buffer_append_text(out, "Nothing was sampled: the recording was paused.");
    else if (!ranking)
        buffer_printf(out, "No %s was read here in this span.",
                      answer->resources.with_processes ? "large process's memory" : "cgroup");
    else if (ranking->focused.samples > 0)
        buffer_printf(out, "It has no known %s; a shows its lines.",
                      browser_aspect(browser) == ASPECT_CALLERS ? "caller" : "callee");
    else
        buffer_printf(out, "No sample %s in this span.",
                      is_of_waiting(answer) ? "waited here" : "ran here");

    CLEANUP(text_list_deinit) TextList sentences = {0};
    out->failed |= unmatched_describe(&answer->coverage.unmatched, &sentences) < 0;
    VEC_FOREACH (sentence, &sentences) {
        buffer_append_byte(out, '\n');
        append_clean(*sentence, out);
    }
}
