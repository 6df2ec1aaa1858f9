/*
 * Aligned columns. All zeros is an empty table. Add the columns, then the cells row by row. As with
 * a Buffer, a failed allocation is remembered and reported at the end.
 */
#pragma once

#include "cli/output/terminal.h"
#include "common/base/vec.h"

typedef enum ColumnKind {
    COLUMN_TEXT,       /* to the left, and always whole */
    COLUMN_NUMBER,     /* to the right */
    COLUMN_NAME,       /* to the left, and shortened if the terminal is too narrow */
    COLUMN_MINOR_NAME, /* a name that gives up its room before the others do */
    COLUMN_FOLDED, /* the last column, which goes on under itself if the terminal is too narrow */
} ColumnKind;

static inline bool column_kind_is_name(ColumnKind kind)
{
    return kind == COLUMN_NAME || kind == COLUMN_MINOR_NAME;
}

typedef struct TableCell {
    size_t start; /* in `texts` */
    Style style;
} TableCell;

typedef struct Table {
    VEC(ColumnKind) columns;
    VEC(TableCell) cells; /* the titles are the first row */
    Buffer texts;

    /* Where they do not fit, so many first columns are shared among tables that repeat the rest. */
    size_t splittable_columns;
} Table;

void table_deinit(Table *table);
void table_add_column(Table *table, const char *title, ColumnKind kind);

/* The text is made clean. */
void table_add_cell(Table *table, const char *format, ...) PRINTF(2, 3);

/* Styles the cell that was added last. */
void table_style_cell(Table *table, Style style);

/* Adds a cell of another table, with its style. One of row 0 adds its column. */
void table_copy_cell(Table *table, const Table *from, size_t row, size_t column);

/* The text of a cell. Row 0 has the titles. */
static inline const char *table_text(const Table *table, size_t row, size_t column)
{
    return table->texts.data + table->cells.items[row * table->columns.count + column].start;
}

/* Appends the titles and the rows, a line each. Returns 0 or -ENOMEM. */
int table_render(const Table *table, const Terminal *terminal, Buffer *out);

/* The same, to standard output. */
int table_print(const Table *table);
