/* The last files that could not be read in full, for `status`. */
#pragma once

#include <stdint.h>

#include "common/worker/file-problem.h"

enum { UNREAD_FILES_SHOWN = 16 };

typedef struct UnreadFile {
    char module[256]; /* a longer path is shown as "..." and its end */
    uint64_t hash;    /* of the whole path */
    FileProblem problem;
} UnreadFile;

/* All zeros is empty. */
typedef struct UnreadFiles {
    unsigned count;
    UnreadFile items[UNREAD_FILES_SHOWN]; /* oldest first; that one goes when full */
} UnreadFiles;

/* Notes how the latest reading of a file went. PROBLEM_NONE takes it off the list. */
void unread_files_note(UnreadFiles *files, const char *module, FileProblem problem);
