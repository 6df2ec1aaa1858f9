/* Figures of resources as text and JSON, for `resources` and for the heading of `report`. */
#pragma once

#include "cli/output/json.h"
#include "common/base/units.h"
#include "query/analysis/resources.h"
#include "query/selection/selection.h"

/* With its unit: `0.50`, `93%`, `1.5 GB`. NAN is `-`. */
UnitText figure_text(Figure figure, double value);

/* NULL without memory. */
json_t *resource_row_to_json(const ResourceTable *table, const ResourceRow *row);

/*
 * These say which cgroups and machines of a sorted table were held back. A cgroup's pressure counts
 * only if the selection chooses cgroups or processes, and a machine's only if no such cgroup has
 * any figure for it.
 */
void held_back_describe(const ResourceTable *table, const Selection *selection, Buffer *out);
json_t *held_back_to_json(const ResourceTable *table, const Selection *selection);
