#include "daemon/symbolization/unread-files.h"

#include <stdio.h>

#include "common/base/text.h"

void unread_files_note(UnreadFiles *files, const char *module, FileProblem problem)
{
    UnreadFile noted = {.problem = problem};
    snprintf(noted.module, sizeof(noted.module), "%s", module);
    unsigned kept = 0;
    for (unsigned i = 0; i < files->count; i++)
        if (!text_equal(files->items[i].module, noted.module))
            files->items[kept++] = files->items[i];
    files->count = kept;
    if (problem == PROBLEM_NONE)
        return;
    if (files->count == UNREAD_FILES_SHOWN)
        memmove(files->items, files->items + 1, --files->count * sizeof(noted));
    files->items[files->count++] = noted;
}
