/* What a window's flushed samples show about symbols: which are hot, and which lack a name. */
#pragma once

#include "daemon/windows/stats.h"
#include "daemon/windows/window.h"

/*
 * Sets `hot_offsets`, and queues requests for their machine code.
 *
 * Whether a symbol is hot is known only at the window's end, when its file may be long gone. But
 * its share peaks just after its last sample, so a symbol that ends up hot is hot at some flush.
 * The exporter drops the code of those that have cooled.
 */
void window_want_hot_code(Window *window, BytesPolicy policy);

/* Sets the statistics on named and unnamed samples. */
void window_count_unnamed(Window *window, const Files *files, RecordingStats *stats);
