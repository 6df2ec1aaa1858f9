/* The browser's table of one function's lines. */
#pragma once

#include "cli/output/table.h"
#include "cli/verbs/top/browser.h"

/*
 * Takes the table of a ranking by line, whose rows `order` lists, and a function's rows in it. It
 * leaves those alone, with their source text in place of the function's name. Returns 0 or -ENOMEM.
 */
int lines_keep(const Ranking *ranking, const U32Vec *order, Table *table, RowList *rows);
