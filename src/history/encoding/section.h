/*
 * A section is a table, stored column by column as one record (see tlv.h): the number of rows, then
 * each column as a blob. A Layout says which member of a struct goes to which column.
 *
 * A reader skips the columns that it does not know, and reads zeros from those that are absent. No
 * column depends on another, so a new one at the end needs no new version.
 */
#pragma once

#include "common/base/tlv.h"
#include "common/profile/string-table.h"

enum { COLUMNS_MAX = 16 };

typedef enum Coding {
    AS_NUMBER,
    AS_FLAG,  /* a bool */
    AS_DELTA, /* the difference from the row before */
    AS_TEXT,  /* a StringId: its text the first time in the column, and a back reference later */
} Coding;

/*
 * Members that repeat together in other blobs share a column, where zstd finds them in one match.
 * A member that is added later needs a new column.
 */
typedef struct Field {
    uint8_t column;
    uint8_t coding;
    uint8_t offset, size;
} Field;

#define FIELD(column, coding, Row, member)                                                         \
    {                                                                                              \
        column, coding, offsetof(Row, member), sizeof(((Row *)0)->member)                          \
    }

typedef struct Layout {
    const char *name;
    Field fields[COLUMNS_MAX + 1]; /* up to the first without a size */
} Layout;

/* Maps a difference, which may have wrapped, to a number that is small if the difference is. */
static inline uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static inline uint64_t unzigzag(uint64_t number)
{
    return number >> 1 ^ -(number & 1);
}

typedef struct ColumnWriter {
    Buffer bytes;
    U32Vec ordinals; /* by StringId, from 1; 0 for a text that is not written yet */
    uint32_t texts;
} ColumnWriter;

/* Set `strings` alone. */
typedef struct SectionWriter {
    const Strings *strings;
    size_t rows;
    uint64_t previous[COLUMNS_MAX]; /* by field */
    ColumnWriter columns[COLUMNS_MAX];
} SectionWriter;

void section_writer_deinit(SectionWriter *writer);

/* Appends the record, unless it has no rows. Returns 0 or -ENOMEM. */
int section_write(const SectionWriter *writer, uint32_t type, Buffer *out);

typedef struct ColumnReader {
    Cursor bytes;
    bool present;
    U32Vec texts; /* StringIds, in the order of their first use */
} ColumnReader;

typedef struct SectionReader {
    Strings *strings;
    size_t rows_left;
    uint64_t previous[COLUMNS_MAX]; /* by field */
    ColumnReader columns[COLUMNS_MAX];
} SectionReader;

/* Takes a record's contents. Returns 0, or -EBADMSG, as for more rows than bytes. */
int section_reader_init(SectionReader *reader, Strings *strings, Cursor record);
void section_reader_deinit(SectionReader *reader);

/* Most numbers take one byte. */
static inline void column_put_number(ColumnWriter *column, uint64_t number)
{
    Buffer *bytes = &column->bytes;
    if (number >= 0x80 || bytes->capacity - bytes->size <= 1) {
        buffer_put_number(bytes, number);
        return;
    }
    char *end = &bytes->data[bytes->size++];
    end[0] = (char)number;
    end[1] = '\0';
}

static inline uint64_t column_get_number(ColumnReader *column)
{
    Cursor *bytes = &column->bytes;
    if (bytes->left > 0 && *bytes->next < 0x80)
        return *(const uint8_t *)cursor_take(bytes, 1);
    return column->present ? cursor_number(bytes, UINT64_MAX) : 0;
}

void column_put_text(ColumnWriter *column, const Strings *strings, StringId id);

/* Returns the StringId that `number` starts. */
int column_get_text(ColumnReader *column, Strings *strings, uint64_t number);

static inline uint64_t load_member(const void *row, const Field *field)
{
    const void *member = (const char *)row + field->offset;
    if (field->size == sizeof(uint32_t))
        return *(const uint32_t *)member;
    return field->size == sizeof(uint64_t) ? *(const uint64_t *)member : *(const uint8_t *)member;
}

static inline int store_member(void *row, const Field *field, uint64_t value)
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

/*
 * The next two are inlined with a constant layout, so that the compiler makes straight code for
 * each section. That is several times quicker than to follow the layout for each row.
 */
#define ALWAYS_INLINE __attribute__((always_inline)) inline

/* A failure shows in section_write(). */
static ALWAYS_INLINE void section_put_row(SectionWriter *writer, const Layout *layout,
                                          const void *row)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        const Field *field = &layout->fields[i];
        if (field->size == 0)
            break;
        ColumnWriter *column = &writer->columns[field->column];
        uint64_t value = load_member(row, field);
        if (field->coding == AS_TEXT) {
            column_put_text(column, writer->strings, (StringId)value);
        } else if (field->coding == AS_DELTA) {
            column_put_number(column, zigzag(value - writer->previous[i]));
            writer->previous[i] = value;
        } else {
            column_put_number(column, value);
        }
    }
    writer->rows++;
}

/* Sets the members that the layout names. Returns 0, -ENOMEM, or -EBADMSG, as past the last row. */
static ALWAYS_INLINE int section_get_row(SectionReader *reader, const Layout *layout, void *row)
{
    if (reader->rows_left == 0)
        return -EBADMSG;
    reader->rows_left--;
#pragma GCC unroll 16
    for (size_t i = 0; i < COLUMNS_MAX; i++) {
        const Field *field = &layout->fields[i];
        if (field->size == 0)
            break;
        ColumnReader *column = &reader->columns[field->column];
        uint64_t value = column_get_number(column);
        if (column->bytes.failed || (field->coding == AS_FLAG && value > 1))
            return -EBADMSG;
        if (field->coding == AS_TEXT && value > 0)
            value = (uint64_t)TRY(column_get_text(column, reader->strings, value));
        else if (field->coding == AS_DELTA)
            value = reader->previous[i] += unzigzag(value);
        TRY(store_member(row, field, value));
    }
    return 0;
}
