/* What `top` shows: the latest window of its recording, ranked. All zeros is before the first. */
#pragma once

#include "cli/output/ranking.h"
#include "common/base/error.h"

typedef struct TopView {
    Grouping by;
    bool cumulative;
    size_t event; /* modulo the number of the recording's events */
    Profile profile;
    uint64_t samples, lost;
} TopView;

void top_view_deinit(TopView *view);

/* Replaces the window with the XML in `xml_fd`, less the idle loop. */
int top_view_read(TopView *view, int xml_fd, Error *error);

/* Appends a line of heading, an empty line, the columns' titles, and up to `rows` rows. */
int top_view_render(const TopView *view, const Terminal *terminal, size_t rows, Buffer *out);
