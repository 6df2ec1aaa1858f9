/* Adds snapshot files to a history. */
#pragma once

#include "history/store/writer.h"
#include "query/selection/file-list.h"

typedef struct ImportCounts {
    size_t added, known, damaged; /* files; the last also those that the history refused */
    size_t aged_out;              /* of the known files, those whose days the history has let go */
} ImportCounts;

/*
 * Parses files on all cores, oldest name first, and keeps the history within its limits as it goes.
 * A file that is damaged, or that the history refuses, is reported to the observer and skipped.
 * What was added stays after a failure.
 */
int import_files(const FileList *list, HistoryWriter *writer, const HistoryLimits *limits,
                 ReadObserver *observer, ImportCounts *counts, Error *error);
