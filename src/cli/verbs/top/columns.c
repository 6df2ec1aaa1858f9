#include "cli/verbs/top/columns.h"

enum {
    GAP = 2, /* as a table has it */
    FIRST_NAME_WIDTH =
        28, /* names are not measured, so that columns do not come and go with them */
    MODULE_WIDTH = 14,
    OTHER_NAME_WIDTH = 11,
};

/* Columns get their room in this order, and within a rank from left to right. */
typedef enum Rank { RANK_ALWAYS, RANK_FIGURE, RANK_EXTRA, RANKS } Rank;

bool column_is_figure(const Table *table, size_t column)
{
    return table->columns.items[column] == COLUMN_NUMBER &&
           !column_is_titled(table, column, "PID") && !column_is_titled(table, column, "TID");
}

static size_t count_names(const Table *table, size_t end)
{
    size_t names = 0;
    for (size_t i = 0; i < end; i++)
        names += column_kind_is_name(table->columns.items[i]);
    return names;
}

/* Seconds say what the rates say, and a module is the least of three names. */
static Rank rank_of(const Table *table, size_t column)
{
    if (column_is_titled(table, column, "CPU s") || column_is_titled(table, column, "Seconds") ||
        (column_is_titled(table, column, "Module") && count_names(table, table->columns.count) > 2))
        return RANK_EXTRA;
    return column > 0 && column_is_figure(table, column) ? RANK_FIGURE : RANK_ALWAYS;
}

static size_t width_of(const Table *table, size_t column, const Row *rows, size_t count)
{
    if (column_kind_is_name(table->columns.items[column]))
        return count_names(table, column) == 0             ? FIRST_NAME_WIDTH
               : column_is_titled(table, column, "Module") ? MODULE_WIDTH
                                                           : OTHER_NAME_WIDTH;
    size_t width = terminal_text_width(table_text(table, 0, column));
    for (size_t i = 0; i < count; i++)
        width = MAX(width, terminal_text_width(table_text(table, rows[i].position + 1, column)));
    return width;
}

uint64_t columns_without_room(const Table *table, const Row *rows, size_t count, size_t width)
{
    size_t used = 0;
    uint64_t dropped = 0;
    for (Rank rank = 0; rank < RANKS; rank++) {
        for (size_t i = 0; i < table->columns.count; i++) {
            if (rank_of(table, i) != rank)
                continue;
            used += width_of(table, i, rows, count) + (used > 0 ? GAP : 0);
            dropped |= (uint64_t)(used > width && rank != RANK_ALWAYS) << i;
        }
    }
    return dropped;
}
