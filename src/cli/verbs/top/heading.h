/* The lines above the rows, which say what they are. Each function appends clean text. */
#pragma once

#include "cli/verbs/top/answer.h"

/* The title of a view that is printed: its time, what it counts, and its samples. */
void heading_append_printed(const Answer *answer, Buffer *out);

/* Those of the screen, each without its newline. */
void heading_append_time(const Answer *answer, Buffer *out);
void heading_append_total(const Answer *answer, Buffer *out);

/* The way to the top page. The first steps give way if it is wider than the terminal. */
void heading_append_path(const Browser *browser, const Terminal *terminal, Buffer *out);

/* Any number of lines on what is estimated, thinned or held back. */
void heading_append_notes(const Answer *answer, const Selection *selection, Buffer *out);

/* Why an answer has no rows. */
void heading_append_absence(const Answer *answer, Buffer *out);
