#include "cli/verbs/top/view.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "export/xml/reader.h"
#include "query/selection/filter.h"

void top_view_deinit(TopView *view)
{
    profile_deinit(&view->profile);
}

int top_view_read(TopView *view, int xml_fd, Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    TRY(xml_read(xml_fd, &profile, error));
    TRY(filter_apply(&(Selection){.without_idle = true}, &profile, &(FilterCounts){0}));

    view->samples = view->lost = 0;
    VEC_FOREACH (cpu, &profile.cpus) {
        view->samples += cpu->samples;
        view->lost += cpu->lost;
    }
    profile_deinit(&view->profile);
    view->profile = TAKE(profile);
    return 0;
}

static void append_title(const TopView *view, const char *event, Buffer *out)
{
    const Profile *profile = &view->profile;
    char time[16] = "";
    struct tm parts;
    if (localtime_r(&(time_t){(time_t)(profile->end_ns / NS_PER_S)}, &parts))
        strftime(time, sizeof(time), "%T", &parts);
    buffer_printf(out, "%s  ", time);
    text_append_clean(out, event, strlen(event));
    buffer_printf(
        out, " by %s, on CPU in the last %.1f s: %" PRIu64 " samples, %" PRIu64 " lost\n\n",
        grouping_name(view->by), (double)(profile->end_ns - profile->start_ns) / (double)NS_PER_S,
        view->samples, view->lost);
}

int top_view_render(const TopView *view, const Terminal *terminal, size_t rows, Buffer *out)
{
    const Profile *profile = &view->profile;
    if (profile->events.count == 0) {
        buffer_append_text(out, "Waiting for the first samples...\n");
        return buffer_status(out);
    }
    const char *event =
        profile_text(profile, profile->events.items[view->event % profile->events.count].name);
    append_title(view, event, out);

    CLEANUP(ranking_freep) Ranking *ranking = NULL;
    CLEANUP(table_deinit) Table table = {0};
    TRY(ranking_new(view->by, event, &ranking));
    TRY(ranking_add(ranking, profile));
    RankingView ranking_view = {
        .limit = rows,
        .cumulative = view->cumulative,
        .duration_ns = profile->end_ns - profile->start_ns,
    };
    TRY(ranking_to_table(ranking, &ranking_view, &table));
    return table_render(&table, terminal, out);
}
