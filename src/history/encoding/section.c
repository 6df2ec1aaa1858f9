#include "history/encoding/section.h"

/* A text starts with a number: its size times two, or its distance back times two, plus one. */
enum { BACK_REFERENCE = 1 };

void section_writer_deinit(SectionWriter *writer)
{
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        buffer_deinit(&writer->columns[i].bytes);
        VEC_DEINIT(&writer->columns[i].ordinals);
    }
}

void column_put_text(ColumnWriter *column, const Strings *strings, StringId id)
{
    if (id == 0) {
        column_put_number(column, 0);
    } else if (VEC_EXTEND(&column->ordinals, (size_t)id + 1) < 0) {
        column->bytes.failed = true;
    } else if (column->ordinals.items[id] > 0) {
        uint64_t distance = column->texts - column->ordinals.items[id];
        column_put_number(column, distance << 1 | BACK_REFERENCE);
    } else {
        const char *text = strings_get(strings, id);
        size_t size = strlen(text);
        column_put_number(column, size << 1);
        buffer_append(&column->bytes, text, size);
        column->ordinals.items[id] = ++column->texts;
    }
}

int section_write(const SectionWriter *writer, uint32_t type, Buffer *out)
{
    if (writer->rows == 0)
        return 0;
    size_t start = tlv_begin(out, type);
    buffer_put_number(out, writer->rows);
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        const Buffer *bytes = &writer->columns[i].bytes;
        TRY(buffer_status(bytes));
        if (bytes->size > 0)
            buffer_put_blob(out, bytes->data, bytes->size);
    }
    tlv_end(out, start);
    return buffer_status(out);
}

int section_reader_init(SectionReader *reader, Strings *strings, Cursor record)
{
    *reader = (SectionReader){.strings = strings};
    if (record.left > 0)
        reader->rows_left = cursor_number(&record, record.left);
    for (size_t i = 0; i < COLUMNS_MAX && record.left > 0; i++)
        reader->columns[i] = (ColumnReader){.bytes = cursor_blob(&record), .present = true};
    return cursor_status(&record);
}

void section_reader_deinit(SectionReader *reader)
{
    for (size_t i = 0; i < COLUMNS_MAX; i++)
        VEC_DEINIT(&reader->columns[i].texts);
}

int column_get_text(ColumnReader *column, Strings *strings, uint64_t number)
{
    U32Vec *texts = &column->texts;
    uint64_t half = number >> 1;
    if (number & BACK_REFERENCE)
        return half < texts->count ? (int)texts->items[texts->count - 1 - half] : -EBADMSG;

    const char *text = cursor_take(&column->bytes, half);
    if (!text)
        return -EBADMSG;
    int id = TRY(strings_add_sized(strings, text, half));
    TRY(VEC_PUSH(texts, (uint32_t)id));
    return id;
}
