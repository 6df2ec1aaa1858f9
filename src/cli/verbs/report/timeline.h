/* report --timeline */
#pragma once

#include "cli/verbs/report/gather.h"

/* Appends the bars of the total, a time axis, and a line for each of the first rows. */
void report_draw_timeline(const Report *report, const Terminal *terminal, Buffer *out);

/* Adds the keys of the timeline, as output_json_set() does. */
void report_set_timeline(const Timeline *timeline, json_t **object);
