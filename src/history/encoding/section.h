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

/* Set `layout` and `strings` alone. */
typedef struct SectionWriter {
    const Layout *layout;
    const Strings *strings;
    size_t rows;
    uint64_t previous[COLUMNS_MAX]; /* by field */
    ColumnWriter columns[COLUMNS_MAX];
} SectionWriter;

void section_writer_deinit(SectionWriter *writer);

/* A failure shows in section_write(). */
void section_put_row(SectionWriter *writer, const void *row);

/* Appends the record, unless it has no rows. Returns 0 or -ENOMEM. */
int section_write(const SectionWriter *writer, uint32_t type, Buffer *out);

typedef struct ColumnReader {
    Cursor bytes;
    bool present;
    U32Vec texts; /* StringIds, in the order of their first use */
} ColumnReader;

typedef struct SectionReader {
    const Layout *layout;
    Strings *strings;
    size_t rows_left;
    uint64_t previous[COLUMNS_MAX]; /* by field */
    ColumnReader columns[COLUMNS_MAX];
} SectionReader;

/* Takes a record's contents. Returns 0, or -EBADMSG, as for more rows than bytes. */
int section_reader_init(SectionReader *reader, const Layout *layout, Strings *strings,
                        Cursor record);
void section_reader_deinit(SectionReader *reader);

/* Sets the members that the layout names. Returns 0, -ENOMEM, or -EBADMSG, as past the last row. */
int section_get_row(SectionReader *reader, void *row);
