/*
 * Debug files from the debuginfod servers in DEBUGINFOD_URLS. libdebuginfod is loaded only when
 * asked for, as it brings an HTTP stack with it.
 */
#pragma once

#include "common/base/error.h"

typedef struct Downloader Downloader;

int downloader_new(Downloader **out, Error *error);
void downloader_free(Downloader *downloader);

/* Returns a descriptor of what a server sent, unchecked, or -ENOENT if none has the file. */
int downloader_fetch(Downloader *downloader, const char *build_id);
