/* The present: a recording of top's own, taken a window at a time. */
#pragma once

#include "cli/options/sampling.h"
#include "cli/verbs/top/answer.h"

typedef struct Live {
    Sampling sampling;
    Client client; /* closed while nothing is recorded */
    int id;
    int window_fd; /* the XML of the window that is shown, or -1 */
} Live;

#define LIVE_EMPTY ((Live){.client = CLIENT_CLOSED, .window_fd = -1})

void live_deinit(Live *live);

/* Whether it records what a measure needs. */
bool live_records(const Live *live, Measure measure);

/* Starts that, in place of any other recording. It may print warnings. */
int live_start(Live *live, const Target *target, Measure measure, Error *error);
void live_stop(Live *live);

/* Ends the window under way. Unless it is to `keep` the one that it has, it shows that from now. */
int live_take_window(Live *live, bool keep, Error *error);

/* Begins an answer, and adds the window. */
int live_read(const Live *live, const Browser *browser, const Selection *asked, Answer *answer,
              Error *error);
