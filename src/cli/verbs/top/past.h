/* The past: the history and snapshots of a selection, read as `report` reads them. */
#pragma once

#include "cli/verbs/top/answer.h"
#include "query/selection/read.h"

typedef struct Past {
    Selection selection; /* without paths or a history, it is of the daemon's data */
    uint32_t pid;        /* of a live `-p`, or 0 */
    ReadObserver *observer;
    int signal_fd; /* a signal here cuts a reading short, with -EINTR; or -1 */

    SpanList recorded; /* all the time that has data, as of the last past_list() */
    TextList events;   /* that have been met */
} Past;

void past_deinit(Past *past);

static inline bool past_is_of_daemon(const Past *past)
{
    const Selection *selection = &past->selection;
    return selection_is_of_daemon(selection) ||
           (selection->paths.count == 0 && selection->history_folder.size == 0);
}

/* Brings `recorded` up to date. */
int past_list(Past *past, Error *error);

/* Begins an answer, and adds a span. Returns as selection_read(), but never -ERESTART. */
int past_read(Past *past, const Browser *browser, Span span, Answer *answer, Error *error);
