#include "query/selection/look-ahead.h"

#include "query/selection/named-functions.h"
#include "query/selection/read.h"

/* A profile that lacks an ignored function cannot tell whether that implies --native. */
static bool is_in_doubt(const Selection *selection)
{
    return selection->patterns.count > 0 ||
           (selection->without_runtime && selection->ignore.count > 0);
}

static int look_at_profile(void *context, UNUSED const char *path, Profile *profile)
{
    Selection *selection = context;
    TextList *patterns = &selection->patterns;
    for (size_t i = patterns->count; i-- > 0;) {
        if (!catalog_has_function(&profile->catalog, (WantedFunction){patterns->items[i], false}))
            continue;
        free(patterns->items[i]);
        patterns->items[i] = patterns->items[--patterns->count];
        selection->named = (NamedFunctions){0}; /* it held what the pattern matched */
    }
    named_functions_find(selection, &profile->catalog, &selection->named);
    return is_in_doubt(selection) ? 0 : -ECANCELED;
}

int selection_look_ahead(Selection *selection, const Selection *scope)
{
    if (!is_in_doubt(selection) || !selection_can_be_read_again(scope))
        return 0;
    Selection catalogs = {.paths = scope->paths,
                          .daemon_folder = scope->daemon_folder,
                          .history_folder = scope->history_folder,
                          .spools = scope->spools,
                          .needs = NEEDS_SUMS,
                          .files_only = scope->files_only,
                          .since_ns = scope->since_ns,
                          .until_ns = scope->until_ns,
                          .hosts = scope->hosts,
                          .labels = scope->labels,
                          .kind = scope->kind,
                          .all_kinds = scope->all_kinds};
    ReadObserver observer = read_observer_quiet();
    CLEANUP(coverage_deinit) Coverage coverage = {0};
    int r =
        selection_read(&catalogs, &observer, look_at_profile, selection, &coverage, &(Error){0});
    return r == -ENOMEM ? r : 0;
}
