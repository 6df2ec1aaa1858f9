/* What `stat` prints, to standard output. */
#pragma once

#include "cli/output/json.h"
#include "cli/verbs/stat/events.h"

typedef struct StatView {
    const StatEvents *events;
    bool per_cpu;
    bool json;
    json_t *intervals; /* they wait for the end, as the output is one object */
    uint64_t reported_ns;
} StatView;

void stat_view_deinit(StatView *view);

/* Each follows a stat_events_read(). `elapsed_ns` counts from the start. */
int stat_view_interval(StatView *view, uint64_t elapsed_ns);
int stat_view_totals(StatView *view, uint64_t elapsed_ns);
