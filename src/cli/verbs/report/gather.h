/* What `report` was asked, and the figures of its answer. */
#pragma once

#include "cli/output/ranking.h"
#include "query/analysis/resources.h"
#include "query/analysis/row-timelines.h"

enum { RELATIONS = RELATION_CALLEES + 1 };

typedef struct Report {
    Selection selection;
    Grouping by;
    const char *functions[RELATIONS]; /* of --callers and --callees */
    RankingView view;
    bool has_limit, has_timeline, has_tree, json;

    Ranking *rankings[RELATIONS]; /* that of RELATION_NONE always exists */
    Ranking *stacks;              /* for the tree */
    Timeline timeline;
    RowTimelines row_timelines;
    ResourceTable resources;
    Coverage coverage;
    NamedFunctions named; /* in any profile */
    bool was_read_as[2];  /* by whether the functions' names implied --native in a profile */
} Report;

void report_deinit(Report *report);

static inline bool report_has_neighbours(const Report *report)
{
    return report->functions[RELATION_CALLERS] || report->functions[RELATION_CALLEES];
}

/* Reads the selection into the second half of the report. */
int report_gather(Report *report, Error *error);
