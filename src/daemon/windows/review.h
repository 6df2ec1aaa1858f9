/* Looks over what a window has spooled so far, for what it still lacks. */
#pragma once

#include "daemon/windows/stats.h"
#include "daemon/windows/window.h"

/*
 * Wants the names that failed once more. JIT code, which often never gets any, only if `thorough`.
 */
void review_names(Window *window, const Files *files, bool thorough);

/* Whether the symbolizer has yet to answer for one of its sites. */
bool review_awaits_names(const Window *window);

/*
 * Sets `hot_sites`, and wants their code. Whether a symbol is hot is known only at the window's
 * end, when its file may be long gone. But its share is never higher than just after its last
 * sample, so one that ends up hot is hot at some review, and the exporter drops the code of the
 * others.
 */
void review_code(Window *window, BytesPolicy policy);

/* Sets the statistics on names. */
void review_unnamed(Window *window, const Files *files, RecordingStats *stats);
