/*
 * The file that `-o` names. It appears whole or not at all, and an older one stays until then.
 * `-` is standard output. A device or a pipe is written directly, and a symbolic link is followed.
 *
 *     CLEANUP(output_file_deinit) OutputFile file = OUTPUT_FILE_INIT;
 *     TRY(output_file_open(&file, path, 0666, error));
 *     ... write to file.fd ...
 *     return output_file_commit(&file, error);
 */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

typedef struct OutputFile {
    int fd;
    Buffer path;      /* where it will appear; empty if it is written directly */
    Buffer temporary; /* the name that it has until then, if it has one */
} OutputFile;

#define OUTPUT_FILE_INIT ((OutputFile){.fd = -1})

/* A new file gets `mode` less the umask; one that replaces another gets that one's mode. */
int output_file_open(OutputFile *file, const char *path, mode_t mode, Error *error);

/* Syncs the file and gives it its name. */
int output_file_commit(OutputFile *file, Error *error);

/* Discards a file that was not committed. */
void output_file_deinit(OutputFile *file);
