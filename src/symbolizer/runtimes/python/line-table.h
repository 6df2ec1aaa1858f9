/* The three forms in which a code object maps its bytecode to lines. */
#pragma once

#include "common/base/cursor.h"

typedef enum PythonLineFormat {
    PYTHON_LINES_LNOTAB,    /* 3.9 */
    PYTHON_LINES_RANGES,    /* 3.10 */
    PYTHON_LINES_LOCATIONS, /* since 3.11 */
} PythonLineFormat;

/* The line of the instruction at `offset` bytes, or 0 if it has none. */
uint32_t python_find_line(PythonLineFormat format, Cursor table, uint32_t first_line,
                          uint64_t offset);
