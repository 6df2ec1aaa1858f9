/* Reads files on other threads, a few ahead of the one thread that takes them in order. */
#pragma once

#include "query/selection/file-list.h"

typedef int SnapshotParser(int fd, Profile *profile, Error *error);

typedef struct ParsedFile {
    int status; /* of opening and reading it */
    Error error;
    Profile profile;
} ParsedFile;

typedef struct Prefetch Prefetch;

/* The list must outlast it. Returns 0 or -ENOMEM. */
int prefetch_new(const FileList *list, SnapshotParser *parser, Prefetch **out);
void prefetch_free(Prefetch *prefetch);
DEFINE_CLEANUP(Prefetch, prefetch_free)

/* Waits for the next file, of which there must be one. It stays until the next call. */
ParsedFile *prefetch_next(Prefetch *prefetch);
