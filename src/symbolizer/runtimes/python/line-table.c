#include "symbolizer/runtimes/python/line-table.h"

#include "symbolizer/base/bytes.h"

static uint8_t take_byte(Cursor *table)
{
    return (uint8_t)cursor_unsigned(table, 1);
}

/* Each pair of bytes passes over some bytecode, and then changes the line. */
static int64_t find_in_lnotab(Cursor table, int64_t line, uint64_t offset)
{
    for (uint64_t start = 0; table.left >= 2;) {
        start += take_byte(&table);
        if (start > offset)
            break;
        line += (int8_t)take_byte(&table);
    }
    return line;
}

/* Each pair of bytes is the size of a range of bytecode, and the change that gives its line. */
static int64_t find_in_ranges(Cursor table, int64_t line, uint64_t offset)
{
    enum { NO_LINE = 0x80 };
    for (uint64_t end = 0; table.left >= 2;) {
        end += take_byte(&table);
        uint8_t change = take_byte(&table);
        if (change != NO_LINE)
            line += (int8_t)change;
        if (end > offset)
            return change == NO_LINE ? 0 : line;
    }
    return 0;
}

/* It has six bits to a byte, the lowest first, and its sign in the lowest of all. */
static int64_t peek_signed(Cursor table)
{
    enum { MORE = 0x40, BITS = 6 };
    uint64_t value = 0;
    uint8_t byte = MORE;
    for (unsigned shift = 0; (byte & MORE) && shift <= 32; shift += BITS) {
        byte = take_byte(&table);
        value |= (uint64_t)(byte & (MORE - 1)) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/*
 * Only the first byte of an entry has its top bit set. It gives the entry's form, and how many
 * two-byte units of bytecode it covers. The other bytes are mostly columns.
 */
static int64_t find_in_locations(Cursor table, int64_t line, uint64_t offset)
{
    enum { FIRST_BYTE = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LOCATION = 15 };
    for (uint64_t end = 0; table.left > 0;) {
        uint8_t byte = take_byte(&table);
        if (!(byte & FIRST_BYTE))
            continue;

        int form = (byte >> 3) & 15;
        if (form == NO_COLUMNS || form == LONG)
            line += peek_signed(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        end += ((byte & 7U) + 1) * sizeof(uint16_t);
        if (end > offset)
            return form == NO_LOCATION ? 0 : line;
    }
    return 0;
}

uint32_t python_find_line(PythonLineFormat format, Cursor table, uint32_t first_line,
                          uint64_t offset)
{
    int64_t line = format == PYTHON_LINES_LNOTAB   ? find_in_lnotab(table, first_line, offset)
                   : format == PYTHON_LINES_RANGES ? find_in_ranges(table, first_line, offset)
                                                   : find_in_locations(table, first_line, offset);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
