/*
 * Where a format's bytes go. A writer appends to `text` and calls outlet_drain() after each record,
 * so memory stays small however long the output is. All zeros is an outlet that keeps everything in
 * `text`. The functions return 0 or a negative errno.
 */
#pragma once

#include "common/base/buffer.h"
#include "export/xml/sink.h"

typedef struct Outlet {
    Buffer text;
    Sink sink;
    bool open;
} Outlet;

/* Sends what is in `text`, and what follows, to a descriptor that stays the caller's. */
int outlet_open(Outlet *outlet, int fd, bool gzip);

/* Passes `text` on, if enough has gathered. */
int outlet_drain(Outlet *outlet);

/* Passes the rest on. */
int outlet_finish(Outlet *outlet);

void outlet_deinit(Outlet *outlet);
