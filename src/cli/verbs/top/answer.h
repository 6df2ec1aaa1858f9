/* The rows that a browser asks for, made of profiles from wherever. All zeros is an empty answer.
 */
#pragma once

#include "cli/output/ranking.h"
#include "cli/verbs/top/browser.h"
#include "query/selection/selection.h"

typedef struct Answer {
    const Browser *browser;
    Ranking *ranking; /* NULL for resources */
    ResourceTable resources;

    /* Whoever adds the profiles fills these three. */
    Coverage coverage;
    bool is_estimated;
    Error problem; /* why there are no rows, if it is not that nothing ran */

    Table table;
    RowList rows;
} Answer;

void answer_deinit(Answer *answer);

/* A shallow copy of the user's selection, which reads what the browser shows, at any time. */
Selection answer_selection(const Browser *browser, const Selection *asked);

/* These return 0 or -ENOMEM. */

/* Starts afresh, to count the event of this name or, for NULL, the first that it meets. */
int answer_begin(Answer *answer, const Browser *browser, const char *event);

/* Takes a profile that has been cut down to answer_selection(), and spoils it. */
int answer_add(Answer *answer, Profile *profile);

/* Makes the table, of at most `limit` rows, or of all for 0. */
int answer_finish(Answer *answer, size_t limit);

/* Replaces `out` with the rows that have `filter` in a name or an id, in either case. */
int answer_filter(const Answer *answer, const char *filter, RowList *out);
