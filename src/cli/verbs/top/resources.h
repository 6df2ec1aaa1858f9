/* The browser's table of resources. */
#pragma once

#include "cli/output/table.h"
#include "cli/verbs/top/browser.h"

/*
 * Fills an empty table and list with the sorted resources that lie within the browser's items. The
 * figures that matter most come first, as a narrow screen drops the last. Returns 0 or -ENOMEM.
 */
int resources_list(const Browser *browser, const ResourceTable *resources, bool with_hosts,
                   Table *table, RowList *rows);
