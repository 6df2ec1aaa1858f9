#include "daemon/symbolization/unread-files.h"

#include <stdio.h>
#include <string.h>

#include "common/base/hash.h"

/* The end of a path tells the most. It is cut between UTF-8 characters. */
static void set_module(UnreadFile *file, const char *module)
{
    const char *ellipsis = "";
    size_t length = strlen(module);
    if (length >= sizeof(file->module)) {
        ellipsis = "...";
        module += length - (sizeof(file->module) - sizeof("..."));
        while ((*module & 0xc0) == 0x80)
            module++;
    }
    snprintf(file->module, sizeof(file->module), "%s%s", ellipsis, module);
}

void unread_files_note(UnreadFiles *files, const char *module, FileProblem problem)
{
    uint64_t hash = hash_bytes(module, strlen(module));
    unsigned kept = 0;
    for (unsigned i = 0; i < files->count; i++)
        if (files->items[i].hash != hash)
            files->items[kept++] = files->items[i];
    files->count = kept;
    if (problem == PROBLEM_NONE)
        return;

    UnreadFile noted = {.hash = hash, .problem = problem};
    set_module(&noted, module);
    if (files->count == UNREAD_FILES_SHOWN)
        memmove(files->items, files->items + 1, --files->count * sizeof(noted));
    files->items[files->count++] = noted;
}
