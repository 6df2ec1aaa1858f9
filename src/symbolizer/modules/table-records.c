#include "symbolizer/modules/table-records.h"

#include "symbolizer/modules/cache-file.h"

DEFINE_CLEANUP(Unit, unit_free)

static void put_u64(Buffer *out, uint64_t value)
{
    buffer_append(out, &value, sizeof(value));
}

static bool values_are_below(const Spans *spans, size_t limit)
{
    VEC_FOREACH (span, spans)
        if (span->value >= limit)
            return false;
    return true;
}

void symbols_record_put(const SymbolTable *table, Buffer *out)
{
    put_u64(out, table->is_complete);
    put_u64(out, table->symbols_section);
    put_u64(out, table->names_section);
    CACHE_PUT_VEC(out, &table->functions);
}

/* libelf checks the numbers of sections and symbols. */
int symbols_record_take(SymbolTable *out, Cursor in)
{
    CLEANUP(symbol_table_deinit) SymbolTable table = {.is_read = true};
    table.is_complete = cursor_u64(&in);
    table.symbols_section = cursor_u64(&in);
    table.names_section = cursor_u64(&in);
    TRY(CACHE_TAKE_VEC(&in, &table.functions));
    if (!values_are_below(&table.functions, INT_MAX))
        return -EBADMSG;
    *out = TAKE(table);
    return 0;
}

void ranges_record_put(const DwarfIndex *index, Buffer *out)
{
    put_u64(out, index->listed == LISTED_ALL);
    CACHE_PUT_VEC(out, &index->ranges);
    CACHE_PUT_VEC(out, &index->offsets);
}

int ranges_record_take(DwarfIndex *index, Cursor in)
{
    AUTO_VEC Spans ranges = {0};
    AUTO_VEC U64Vec offsets = {0};
    bool has_all = cursor_u64(&in);
    TRY(CACHE_TAKE_VEC(&in, &ranges));
    TRY(CACHE_TAKE_VEC(&in, &offsets));
    if (!values_are_below(&ranges, offsets.count))
        return -EBADMSG;
    index->listed = has_all ? LISTED_ALL : LISTED_ARANGES;
    index->ranges = TAKE(ranges);
    index->offsets = TAKE(offsets);
    return 0;
}

/* Numbers the texts that a unit uses from 1, in the order of their first use. */
typedef struct TextWriter {
    const Strings *strings;
    Map numbers; /* by StringId */
    Buffer texts;
} TextWriter;

static void text_writer_deinit(TextWriter *writer)
{
    map_deinit(&writer->numbers);
    buffer_deinit(&writer->texts);
}

static int number_text(TextWriter *writer, StringId id)
{
    uintptr_t number = (uintptr_t)map_get(&writer->numbers, id);
    if (id != 0 && number == 0) {
        number = writer->numbers.entries.count + 1;
        TRY(map_put(&writer->numbers, id, (void *)number));
        buffer_put_text(&writer->texts, strings_get(writer->strings, id));
    }
    return (int)number;
}

int unit_record_put(const Unit *unit, const Strings *strings, Buffer *out)
{
    CLEANUP(text_writer_deinit) TextWriter writer = {.strings = strings};
    CACHE_PUT_VEC(out, &unit->lines.sequences);
    CACHE_PUT_VEC(out, &unit->lines.first_rows);
    CACHE_PUT_VEC(out, &unit->innermost);

    AUTO_VEC VEC(LineRow) rows = {0};
    TRY(VEC_RESERVE(&rows, unit->lines.rows.count));
    StringId last_file = 0;
    uint32_t number = 0;
    VEC_FOREACH (row, &unit->lines.rows) {
        if (row->file != last_file)
            number = TRY(number_text(&writer, last_file = row->file));
        TRY(VEC_PUSH(&rows, (LineRow){row->offset, number, row->line}));
    }
    CACHE_PUT_VEC(out, &rows);

    AUTO_VEC VEC(Scope) scopes = {0};
    VEC_FOREACH (scope, &unit->scopes) {
        Scope numbered = *scope;
        numbered.name = TRY(number_text(&writer, scope->name));
        numbered.file = TRY(number_text(&writer, scope->file));
        TRY(VEC_PUSH(&scopes, numbered));
    }
    CACHE_PUT_VEC(out, &scopes);
    if (writer.texts.size > 0)
        buffer_append(out, writer.texts.data, writer.texts.size);
    return buffer_status(&writer.texts) ?: buffer_status(out);
}

static int take_texts(Cursor *in, Strings *strings, U32Vec *out_ids)
{
    TRY(VEC_PUSH(out_ids, 0));
    while (in->left > 0) {
        Cursor text = cursor_blob(in);
        StringId id = TRY(strings_add_sized(strings, (const char *)text.next, text.left));
        TRY(VEC_PUSH(out_ids, id));
    }
    return cursor_status(in);
}

static int turn_number_into_id(const U32Vec *ids, uint32_t *text)
{
    if (*text >= ids->count)
        return -EBADMSG;
    *text = ids->items[*text];
    return 0;
}

static bool has_sound_sequences(const LineTable *lines)
{
    const U32Vec *firsts = &lines->first_rows;
    for (size_t i = 0; i < firsts->count; i++)
        if (firsts->items[i] > lines->rows.count ||
            (i > 0 && firsts->items[i] <= firsts->items[i - 1]))
            return false;
    return values_are_below(&lines->sequences, firsts->count > 0 ? firsts->count - 1 : 0);
}

int unit_record_take(Unit **out, Strings *strings, Cursor in)
{
    CLEANUP(unit_freep) Unit *unit = TRY_ALLOC(calloc(1, sizeof(*unit)));
    TRY(CACHE_TAKE_VEC(&in, &unit->lines.sequences));
    TRY(CACHE_TAKE_VEC(&in, &unit->lines.first_rows));
    TRY(CACHE_TAKE_VEC(&in, &unit->innermost));
    TRY(CACHE_TAKE_VEC(&in, &unit->lines.rows));
    TRY(CACHE_TAKE_VEC(&in, &unit->scopes));
    if (!has_sound_sequences(&unit->lines) ||
        !values_are_below(&unit->innermost, unit->scopes.count))
        return -EBADMSG;

    AUTO_VEC U32Vec ids = {0};
    TRY(take_texts(&in, strings, &ids));
    VEC_FOREACH (row, &unit->lines.rows)
        TRY(turn_number_into_id(&ids, &row->file));
    VEC_FOREACH (scope, &unit->scopes) {
        if (scope->parent > (size_t)(scope - unit->scopes.items))
            return -EBADMSG; /* a parent comes first, so every chain ends */
        TRY(turn_number_into_id(&ids, &scope->name));
        TRY(turn_number_into_id(&ids, &scope->file));
    }
    *out = TAKE(unit);
    return 0;
}
