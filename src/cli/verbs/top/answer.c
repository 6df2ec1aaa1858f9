#include "cli/verbs/top/answer.h"

#include "cli/verbs/top/columns.h"
#include "cli/verbs/top/lines.h"
#include "cli/verbs/top/resources.h"

void answer_deinit(Answer *answer)
{
    ranking_free(answer->ranking);
    resource_table_deinit(&answer->resources);
    coverage_deinit(&answer->coverage);
    table_deinit(&answer->table);
    VEC_DEINIT(&answer->rows);
    *answer = (Answer){0};
}

static Needs needs_of_samples(const Browser *browser, SampleKind kind)
{
    Grouping by = browser_grouping(browser);
    bool is_summed = grouping_is_summed(by, kind) && browser_aspect(browser) == ASPECT_SAMPLES;
    VEC_FOREACH (page, &browser->pages)
        if (browser_is_narrowed_by(browser, page))
            is_summed &=
                grouping_is_summed(page->item.by, kind) && !grouping_is_of_code(page->item.by);
    return !is_summed ? NEEDS_STACKS : by == BY_SYMBOL ? NEEDS_SUMS : NEEDS_MODULE_SUMS;
}

Selection answer_selection(const Browser *browser, const Selection *asked)
{
    Tab tab = browser_page(browser)->tab;
    Selection selection = *asked;
    selection.kind = tab == TAB_WAITING ? SAMPLE_WAITING : SAMPLE_ON_CPU;
    if (tab != TAB_CPU || browser->is_live)
        selection.events = (TextList){0};
    if (tab != TAB_RESOURCES) {
        selection.needs = needs_of_samples(browser, selection.kind);
        return selection;
    }
    selection.needs = browser_grouping(browser) == BY_PROCESS ? NEEDS_STACKS : NEEDS_MODULE_SUMS;
    selection.all_kinds = true;
    selection.unneeded_kinds = selection_chooses_processes(asked) ? 0 : UINT32_MAX;
    return selection;
}

int answer_begin(Answer *answer, const Browser *browser, const char *event)
{
    answer_deinit(answer);
    answer->browser = browser;
    const Page *page = browser_page(browser);
    if (page->tab == TAB_RESOURCES) {
        answer->resources.with_processes = browser_grouping(browser) == BY_PROCESS;
        return 0;
    }
    TRY(ranking_new(browser_grouping(browser), event, &answer->ranking));
    if (page->aspect == ASPECT_CALLERS || page->aspect == ASPECT_CALLEES)
        ranking_focus(answer->ranking,
                      page->aspect == ASPECT_CALLERS ? RELATION_CALLERS : RELATION_CALLEES,
                      page->item.name);
    return 0;
}

int answer_add(Answer *answer, Profile *profile)
{
    TRY(resource_table_add(&answer->resources, profile));
    if (!answer->ranking)
        return 0;
    VEC_FOREACH (page, &answer->browser->pages)
        if (browser_is_narrowed_by(answer->browser, page))
            TRY(item_narrow(&page->item, profile));
    return ranking_add(answer->ranking, profile);
}

static int list_ranked(Answer *answer, size_t limit)
{
    const Browser *browser = answer->browser;
    const Ranking *ranking = answer->ranking;
    const Page *page = browser_page(browser);
    RankingView view = {.limit = limit,
                        .cumulative = browser_is_cumulative(browser),
                        .duration_ns = coverage_duration_ns(&answer->coverage),
                        .coverage = &answer->coverage};
    TRY(ranking_to_table(ranking, &view, &answer->table));

    AUTO_VEC U32Vec order = {0};
    TRY(ranking_sort(ranking, view.cumulative, limit, &order));
    for (size_t i = 0; i < order.count; i++) {
        Row row = {item_id_of_ranked(ranking, order.items[i]),
                   item_of_ranked(ranking, order.items[i]), i};
        if (page->aspect != ASPECT_LINES || row.item.id == page->item.id)
            TRY(VEC_PUSH(&answer->rows, row));
    }
    return page->aspect == ASPECT_LINES ? lines_keep(ranking, &order, &answer->table, &answer->rows)
                                        : 0;
}

int answer_finish(Answer *answer, size_t limit)
{
    resource_table_sort(&answer->resources);
    if (answer->ranking)
        return list_ranked(answer, limit);
    return resources_list(answer->browser, &answer->resources, answer->coverage.hosts.count > 1,
                          &answer->table, &answer->rows);
}

static bool row_has_text(const Table *table, const Row *row, const char *text)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (!column_is_figure(table, i) &&
            strcasestr(table_text(table, row->position + 1, i), text))
            return true;
    return false;
}

int answer_filter(const Answer *answer, const char *filter, RowList *out)
{
    out->count = 0;
    VEC_FOREACH (row, &answer->rows)
        if (row_has_text(&answer->table, row, filter))
            TRY(VEC_PUSH(out, *row));
    return 0;
}
