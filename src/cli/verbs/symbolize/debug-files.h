/* Debug files by build ID: those below some folders, and perhaps those of debuginfod servers. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "symbolizer/finder.h"

typedef struct DebugStore DebugStore;

int debug_store_new(DebugStore **out);
void debug_store_free(DebugStore *store);
DEFINE_CLEANUP(DebugStore, debug_store_free)

/* Notes every ELF file at or below `path`, whatever it is called. */
int debug_store_add_folder(DebugStore *store, const char *path, Error *error);

/* From now on, asks the servers in DEBUGINFOD_URLS for what no folder has. */
int debug_store_use_debuginfod(DebugStore *store, Error *error);

/* A finder whose subject is the debug file of `build_id`. It serves until the next call. */
const Finder *debug_store_finder(DebugStore *store, const char *build_id);

/* 0, or the first failure to reach a server. A server's "not found" is none. */
int debug_store_server_error(const DebugStore *store);
