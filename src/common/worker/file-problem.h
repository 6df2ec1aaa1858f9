/* Why a file, or a part of it, could not be read. A symbolizer gives the number, and never a text.
 */
#pragma once

typedef enum FileProblem {
    PROBLEM_NONE,

    /* A symbolizer finds these. */
    PROBLEM_NO_SECTION_HEADERS,
    PROBLEM_DAMAGED_DWARF,
    PROBLEM_UNKNOWN_COMPRESSION,
    PROBLEM_DWARF_TOO_LARGE,
    PROBLEM_NO_SPLIT_DWARF,
    PROBLEM_NO_ALT_FILE,
    PROBLEM_UNKNOWN_GO_LAYOUT,
    PROBLEM_LAST_OF_SYMBOLIZER = PROBLEM_UNKNOWN_GO_LAYOUT,

    /* The daemon concludes these from a refusal or a failure. */
    PROBLEM_NOT_ELF,
    PROBLEM_CHANGED,
    PROBLEM_CANNOT_OPEN,
    PROBLEM_FAILED_ON_DWARF,
    PROBLEM_FAILED,
    PROBLEM_COUNT,
} FileProblem;
