#include "history/encoding/section.h"

/* A text starts with a number: its size times two, or its distance back times two, plus one. */
enum { BACK_REFERENCE = 1 };

static uint64_t load_member(const void *row, const Field *field)
{
    const void *member = (const char *)row + field->offset;
    if (field->size == sizeof(uint32_t))
        return *(const uint32_t *)member;
    return field->size == sizeof(uint64_t) ? *(const uint64_t *)member : *(const uint8_t *)member;
}

static int store_member(void *row, const Field *field, uint64_t value)
{
    void *member = (char *)row + field->offset;
    if (field->size == sizeof(uint32_t))
        *(uint32_t *)member = (uint32_t)value;
    else if (field->size == sizeof(uint64_t))
        *(uint64_t *)member = value;
    else
        *(uint8_t *)member = (uint8_t)value;
    return load_member(row, field) == value ? 0 : -EBADMSG;
}

void section_writer_deinit(SectionWriter *writer)
{
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        buffer_deinit(&writer->columns[i].bytes);
        VEC_DEINIT(&writer->columns[i].ordinals);
    }
}

static void put_text(ColumnWriter *column, const Strings *strings, StringId id)
{
    if (id == 0) {
        buffer_put_number(&column->bytes, 0);
    } else if (VEC_EXTEND(&column->ordinals, (size_t)id + 1) < 0) {
        column->bytes.failed = true;
    } else if (column->ordinals.items[id] > 0) {
        uint64_t distance = column->texts - column->ordinals.items[id];
        buffer_put_number(&column->bytes, distance << 1 | BACK_REFERENCE);
    } else {
        const char *text = strings_get(strings, id);
        size_t size = strlen(text);
        buffer_put_number(&column->bytes, size << 1);
        buffer_append(&column->bytes, text, size);
        column->ordinals.items[id] = ++column->texts;
    }
}

void section_put_row(SectionWriter *writer, const void *row)
{
    uint64_t *previous = writer->previous;
    for (const Field *field = writer->layout->fields; field->size > 0; field++, previous++) {
        ColumnWriter *column = &writer->columns[field->column];
        uint64_t value = load_member(row, field);
        if (field->coding == AS_TEXT)
            put_text(column, writer->strings, (StringId)value);
        else if (field->coding == AS_DELTA)
            buffer_put_number(&column->bytes, zigzag(value - *previous));
        else
            buffer_put_number(&column->bytes, value);
        *previous = value;
    }
    writer->rows++;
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

int section_reader_init(SectionReader *reader, const Layout *layout, Strings *strings,
                        Cursor record)
{
    *reader = (SectionReader){.layout = layout, .strings = strings};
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

/* Returns the StringId that `number` starts. */
static int get_text(ColumnReader *column, Strings *strings, uint64_t number)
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

int section_get_row(SectionReader *reader, void *row)
{
    if (reader->rows_left == 0)
        return -EBADMSG;
    reader->rows_left--;

    uint64_t *previous = reader->previous;
    for (const Field *field = reader->layout->fields; field->size > 0; field++, previous++) {
        ColumnReader *column = &reader->columns[field->column];
        uint64_t max = field->coding == AS_FLAG ? 1 : UINT64_MAX;
        uint64_t value = column->present ? cursor_number(&column->bytes, max) : 0;
        TRY(cursor_status(&column->bytes));
        if (field->coding == AS_TEXT && value > 0)
            value = (uint64_t)TRY(get_text(column, reader->strings, value));
        else if (field->coding == AS_DELTA)
            value = *previous += unzigzag(value);
        TRY(store_member(row, field, value));
    }
    return 0;
}
