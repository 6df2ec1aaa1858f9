/* Which of a table's columns matter most. */
#pragma once

#include "cli/output/table.h"
#include "cli/verbs/top/browser.h"

static inline bool column_is_titled(const Table *table, size_t column, const char *title)
{
    return text_equal(table_text(table, 0, column), title);
}

/* A PID or a TID is a number too, but it names its row. */
bool column_is_figure(const Table *table, size_t column);

/* A bit for each column that must go, for these rows' names to be readable. The first stays. */
uint64_t columns_without_room(const Table *table, const Row *rows, size_t count, size_t width);
