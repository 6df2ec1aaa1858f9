#include "query/selection/wrong-folder.h"

#include "history/store/reader.h"

/* Returns 1 for a history that holds something, 0 for any other folder, or an error. */
static int look_at(const char *folder, const char *suffix)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_printf(&path, "%s%s", folder, suffix);
    AUTO_VEC SpanList spans = {0};
    TRY(buffer_status(&path));
    return history_spans(path.data, &spans, NULL) ?: spans.count > 0;
}

static int explain_nearby_history(const char *folder, Error *error)
{
    if (look_at(folder, "/history") >= 0)
        return ERROR(error, -ENODATA, "%s is a state folder; give --history its subfolder history",
                     folder);
    if (look_at(folder, "/..") > 0)
        return ERROR(error, -ENODATA,
                     "%s is one host's folder in a history; give --history the folder above it, "
                     "and choose the host with --host",
                     folder);
    return 0;
}

int wrong_folder_explain(const Selection *selection, Error *error)
{
    VEC_FOREACH (path, &selection->paths) {
        if (look_at(*path, "") > 0)
            return ERROR(error, -ENODATA, "%s is a history, and holds no snapshot files%s", *path,
                         selection->files_only ? "" : "; put --history before it");
        if (!selection->files_only)
            TRY(explain_nearby_history(*path, error));
    }
    const char *folder = buffer_text(&selection->history_folder);
    if (!*folder || selection_is_of_daemon(selection))
        return 0;
    TRY(explain_nearby_history(folder, error));
    return ERROR(error, -ENODATA,
                 "%s is no history, or an empty one; name a folder of snapshots without --history",
                 folder);
}
