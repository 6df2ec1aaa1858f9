#include "cli/verbs/top/lines.h"

#include "cli/verbs/top/columns.h"
#include "query/analysis/listing.h"

/* The text of the sampled lines of the file that was read last. */
typedef struct SourceFile {
    StringId path;
    VEC(Hotspot) spots;
    Listing listing;
} SourceFile;

static void source_file_deinit(SourceFile *file)
{
    VEC_DEINIT(&file->spots);
    listing_deinit(&file->listing);
    *file = (SourceFile){0};
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const Hotspot *)left)->line, ((const Hotspot *)right)->line);
}

static int read_source_file(const Ranking *ranking, StringId path, SourceFile *file)
{
    source_file_deinit(file);
    file->path = path;
    VEC_FOREACH (key, &ranking->code.keys)
        if (key->file == path && key->line > 0)
            TRY(VEC_PUSH(&file->spots, (Hotspot){.line = key->line}));
    VEC_SORT(&file->spots, compare_lines);
    size_t distinct = 0;
    VEC_FOREACH (spot, &file->spots)
        if (distinct == 0 || file->spots.items[distinct - 1].line != spot->line)
            file->spots.items[distinct++] = *spot;
    return listing_of_source(ranking_text(ranking, path), NULL, file->spots.items, distinct,
                             &file->listing);
}

static int add_source_cell(const Ranking *ranking, const CodeKey *key, SourceFile *file,
                           Table *table)
{
    if (key->file != file->path && key->file && key->line > 0)
        TRY(read_source_file(ranking, key->file, file));
    const char *text = "";
    VEC_FOREACH (row, &file->listing.rows)
        if (key->file == file->path && row->position == key->line)
            text = strings_get(&file->listing.texts, row->text);
    table_add_cell(table, "%s", text + strspn(text, " "));
    return 0;
}

static bool is_kept(const Table *table, size_t column)
{
    return !column_is_titled(table, column, "Function") &&
           !column_is_titled(table, column, "Module");
}

int lines_keep(const Ranking *ranking, const U32Vec *order, Table *table, RowList *rows)
{
    CLEANUP(table_deinit) Table all = TAKE(*table);
    CLEANUP(source_file_deinit) SourceFile file = {0};
    for (size_t i = 0; i < all.columns.count; i++)
        if (is_kept(&all, i))
            table_copy_cell(table, &all, 0, i);
    table_add_column(table, "Source", COLUMN_NAME);
    VEC_FOREACH (row, rows) {
        for (size_t i = 0; i < all.columns.count; i++)
            if (is_kept(&all, i))
                table_copy_cell(table, &all, row->position + 1, i);
        TRY(add_source_cell(ranking, &ranking->code.keys.items[order->items[row->position]], &file,
                            table));
        row->position = (size_t)(row - rows->items);
    }
    return buffer_status(&table->texts);
}
