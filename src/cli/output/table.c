#include "cli/output/table.h"

#include <string.h>

#include "cli/output/width.h"

enum {
    GAP = 2,
    NAME_MIN_WIDTH = 5,    /* a shorter name tells nothing, so the line is broken instead */
    MINOR_NAME_WIDTH = 12, /* down to this, a minor name alone is shortened */
    FOLDED_MIN_WIDTH = 16, /* with less room, the line is broken as any other */
    NAME_SPLIT_WIDTH = 25, /* a table that may split does so rather than shorten a name further */
    PADDED_MAX_WIDTH = 60, /* in a pipe, one long name does not push every row's next column out */
};

void table_deinit(Table *table)
{
    VEC_DEINIT(&table->columns);
    VEC_DEINIT(&table->cells);
    buffer_deinit(&table->texts);
}

void table_add_column(Table *table, const char *title, ColumnKind kind)
{
    if (VEC_PUSH(&table->columns, kind) < 0)
        table->texts.failed = true;
    table_add_cell(table, "%s", title);
    table_style_cell(table, STYLE_BOLD);
}

void table_add_cell(Table *table, const char *format, ...)
{
    if (VEC_PUSH(&table->cells, (TableCell){.start = table->texts.size}) < 0)
        table->texts.failed = true;
    va_list arguments;
    va_start(arguments, format);
    terminal_vformat(&table->texts, format, arguments);
    va_end(arguments);
    buffer_append_byte(&table->texts, '\0');
}

void table_style_cell(Table *table, Style style)
{
    if (table->cells.count > 0)
        table->cells.items[table->cells.count - 1].style = style;
}

void table_copy_cell(Table *table, const Table *from, size_t row, size_t column)
{
    if (row == 0)
        table_add_column(table, table_text(from, 0, column), from->columns.items[column]);
    else
        table_add_cell(table, "%s", table_text(from, row, column));
    table_style_cell(table, from->cells.items[row * from->columns.count + column].style);
}

static const char *cell_text(const Table *table, size_t cell)
{
    return table->texts.data + table->cells.items[cell].start;
}

static void measure(const Table *table, size_t *widths)
{
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t *column = &widths[i % table->columns.count];
        *column = MAX(*column, terminal_text_width(cell_text(table, i)));
    }
}

/* The columns of a table that are drawn together: some of its figures, and all that follow them. */
typedef struct Block {
    size_t first, end; /* of the figures */
    size_t figures;    /* how many the table has, as its first columns */
} Block;

static bool block_has(Block block, size_t column)
{
    return column >= block.figures || (column >= block.first && column < block.end);
}

static size_t block_width(const Table *table, Block block, const size_t *widths, size_t name_max)
{
    size_t total = 0;
    for (size_t i = 0; i < table->columns.count; i++)
        if (block_has(block, i))
            total += GAP + MIN(widths[i],
                               column_kind_is_name(table->columns.items[i]) ? name_max : SIZE_MAX);
    return total - GAP;
}

static void narrow_names(const Table *table, size_t excess, size_t *widths)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (table->columns.items[i] == COLUMN_MINOR_NAME)
            for (; excess > 0 && widths[i] > MINOR_NAME_WIDTH; excess--)
                widths[i]--;
    for (; excess > 0; excess--) {
        size_t *widest = NULL;
        for (size_t i = 0; i < table->columns.count; i++)
            if (column_kind_is_name(table->columns.items[i]) && (!widest || widths[i] >= *widest))
                widest = &widths[i];
        if (!widest || *widest <= NAME_MIN_WIDTH)
            return;
        --*widest;
    }
}

/* After the last word that fits or, if none does, within the first. */
static const char *find_fold(const char *text, size_t room)
{
    const char *after_word = NULL;
    const char *end = text;
    for (size_t used = 0; *end;) {
        if (end > text && *end == ' ' && end[-1] != ' ')
            after_word = end;
        const char *next = end;
        used += width_step(&next);
        if (used > room)
            return after_word ?: end;
        end = next;
    }
    return end;
}

/* For a text that starts at `column`, on a line of `width`. */
static void append_folded(const char *text, size_t column, size_t width, Buffer *out)
{
    for (size_t start = column;; start = column + GAP) {
        const char *end =
            start + FOLDED_MIN_WIDTH <= width ? find_fold(text, width - start) : strchr(text, '\0');
        buffer_append(out, text, (size_t)(end - text));
        text = end + strspn(end, " ");
        if (!*text)
            return;
        buffer_printf(out, "\n%*s", (int)(column + GAP), "");
    }
}

static void render_row(const Table *table, size_t first, Block block, const size_t *widths,
                       const Terminal *terminal, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer fitted = {0};
    size_t spaces = 0;
    size_t column = 0;
    for (size_t i = 0; i < table->columns.count && first + i < table->cells.count; i++) {
        if (!block_has(block, i))
            continue;
        ColumnKind kind = table->columns.items[i];
        const char *text = cell_text(table, first + i);
        size_t width = widths[i];
        buffer_truncate(&fitted, 0);
        if (kind == COLUMN_FOLDED) {
            append_folded(text, column, terminal->width, &fitted);
            text = buffer_text(&fitted);
        } else if (column_kind_is_name(kind) && terminal->width > 0) {
            terminal_append_fitted(terminal, text, width, &fitted);
            text = buffer_text(&fitted);
        } else if (column_kind_is_name(kind)) {
            width = MIN(width, (size_t)PADDED_MAX_WIDTH);
        }
        out->failed |= fitted.failed;
        column += width + GAP;

        size_t used = terminal_text_width(text);
        size_t padding = width - MIN(used, width);
        spaces += kind == COLUMN_NUMBER ? padding : 0;
        if (*text) {
            buffer_printf(out, "%*s", (int)TAKE(spaces), "");
            terminal_append(terminal, table->cells.items[first + i].style, text, out);
        }
        spaces += GAP + (kind == COLUMN_NUMBER ? 0 : padding);
    }
    buffer_append_byte(out, '\n');
}

/* Draws as many figures as fit, from the first of `block` on, and sets its end. */
static void render_block(const Table *table, Block *block, size_t *widths, const Terminal *terminal,
                         Buffer *out)
{
    size_t room = terminal->width ?: SIZE_MAX;
    measure(table, widths);
    block->end = block->figures;
    while (block->end > block->first + 1 &&
           block_width(table, *block, widths, NAME_SPLIT_WIDTH) > room)
        block->end--;
    size_t total = block_width(table, *block, widths, SIZE_MAX);
    narrow_names(table, total - MIN(total, room), widths);
    for (size_t first = 0; first < table->cells.count; first += table->columns.count)
        render_row(table, first, *block, widths, terminal, out);
}

int table_render(const Table *table, const Terminal *terminal, Buffer *out)
{
    TRY(buffer_status(&table->texts));
    if (table->columns.count == 0)
        return 0;
    AUTO_FREE size_t *widths = TRY_ALLOC(calloc(table->columns.count, sizeof(*widths)));
    Block block = {.figures = table->splittable_columns};
    do {
        buffer_append_text(out, block.first > 0 ? "\n" : "");
        render_block(table, &block, widths, terminal, out);
        block.first = block.end;
    } while (block.first < block.figures);
    return buffer_status(out);
}

int table_print(const Table *table)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    Terminal terminal = terminal_of(STDOUT_FILENO);
    TRY(table_render(table, &terminal, &text));
    return terminal_print(&text);
}
