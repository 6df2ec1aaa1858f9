/* The local times under a timeline's bars. */
#pragma once

#include "cli/output/terminal.h"
#include "query/analysis/timeline.h"

/* Appends a rule with a tick under each bar that holds a round time, and a line of those times. */
void time_axis_draw(const Bars *bars, const Terminal *terminal, Buffer *out);
