/* What `stat` prints, to standard output. */
#pragma once

#include "cli/output/json.h"
#include "cli/verbs/stat/events.h"

typedef struct StatReport {
    const Meters *meters;
    bool per_cpu;
    bool json;
    json_t *intervals; /* they wait for the end, as the output is one object */
    uint64_t reported_ns;
} StatReport;

void stat_report_deinit(StatReport *report);

/* Each follows a meters_read(). `elapsed_ns` counts from the start. */
int stat_report_interval(StatReport *report, uint64_t elapsed_ns);
int stat_report_totals(StatReport *report, uint64_t elapsed_ns);
