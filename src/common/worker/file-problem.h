/*
 * Why a file, or a part of it, could not be read. A symbolizer gives the number, and never a text.
 */
#pragma once

typedef enum FileProblem {
    PROBLEM_NONE,

    /* A symbolizer finds these. */
    PROBLEM_TRUNCATED,
    PROBLEM_NO_SECTION_HEADERS,
    PROBLEM_DAMAGED_DEBUG_FILE,
    PROBLEM_DAMAGED_SYMBOLS,
    PROBLEM_DAMAGED_EH_FRAME,
    PROBLEM_DAMAGED_DWARF,
    PROBLEM_UNKNOWN_COMPRESSION,
    PROBLEM_DWARF_TOO_LARGE,
    PROBLEM_LINES_ONLY,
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

typedef struct ProblemText {
    const char *cause;    /* the value of `cause=` in the reply to `status` */
    const char *sentence; /* follows the file's path */
} ProblemText;

static inline ProblemText file_problem_text(FileProblem problem)
{
    static const ProblemText texts[PROBLEM_COUNT] = {
        [PROBLEM_TRUNCATED] = {"truncated", "is truncated, so it may lack names and lines"},
        [PROBLEM_NO_SECTION_HEADERS] =
            {"no_section_headers",
             "has no section headers and no debug file, so only its exported functions have names"},
        [PROBLEM_DAMAGED_DEBUG_FILE] =
            {"damaged_debug_file",
             "lacks names or lines, as its debug file is truncated or not ELF"},
        [PROBLEM_DAMAGED_SYMBOLS] = {"damaged_symbols",
                                     "lacks names, as its symbol table is damaged"},
        [PROBLEM_DAMAGED_EH_FRAME] = {"damaged_eh_frame",
                                      "may cut stacks short, as its .eh_frame is damaged"},
        [PROBLEM_DAMAGED_DWARF] = {"damaged_dwarf",
                                   "lacks lines or inlined functions, as its DWARF is damaged"},
        [PROBLEM_UNKNOWN_COMPRESSION] =
            {"unknown_compression",
             "lacks lines, as its DWARF is compressed with neither zlib nor zstd"},
        [PROBLEM_DWARF_TOO_LARGE] =
            {"dwarf_too_large",
             "lacks lines, as its DWARF needs too much memory; if compressed, store it plain"},
        [PROBLEM_LINES_ONLY] =
            {"lines_only",
             "lacks inlined functions, as its DWARF needs too much memory; if compressed, store it plain"},
        [PROBLEM_NO_SPLIT_DWARF] =
            {"no_split_dwarf",
             "lacks inlined functions, as no readable .dwo or .dwp file of its build was found"},
        [PROBLEM_NO_ALT_FILE] =
            {"no_alt_file",
             "lacks inlined functions, as the file that its .gnu_debugaltlink names is missing or unreadable"},
        [PROBLEM_UNKNOWN_GO_LAYOUT] =
            {"unknown_go_layout",
             "lacks inlined functions, as its Go tables have an unknown layout"},
        [PROBLEM_NOT_ELF] = {"not_elf", "lacks names, as it is not a readable ELF file"},
        [PROBLEM_CHANGED] = {"changed", "lacks names, as it was overwritten after it was mapped"},
        [PROBLEM_CANNOT_OPEN] = {"cannot_open", "lacks names, as it could not be opened"},
        [PROBLEM_FAILED_ON_DWARF] =
            {"failed_on_dwarf", "lacks lines, as the symbolizer failed on its DWARF; see the log"},
        [PROBLEM_FAILED] = {"failed",
                            "lacks names, as the symbolizer failed or stalled on it; see the log"},
    };
    return texts[problem];
}
