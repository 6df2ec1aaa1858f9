/* Debug files by build ID: those below some folders, and perhaps those of debuginfod servers. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "symbolizer/base/finder.h"

typedef struct DebugFiles DebugFiles;

int debug_files_new(DebugFiles **out);
void debug_files_free(DebugFiles *debug);
DEFINE_CLEANUP(DebugFiles, debug_files_free)

/* Notes every ELF file at or below `path`, whatever it is called. */
int debug_files_add_folder(DebugFiles *debug, const char *path, Error *error);

/* From now on, asks the servers in DEBUGINFOD_URLS for what no folder has. */
int debug_files_use_debuginfod(DebugFiles *debug, Error *error);

/* A finder whose subject is the debug file of `build_id`. It serves until the next call. */
const Finder *debug_files_finder(DebugFiles *debug, const char *build_id);

/* 0, or the first failure to reach a server. A server's "not found" is none. */
int debug_files_server_error(const DebugFiles *debug);
