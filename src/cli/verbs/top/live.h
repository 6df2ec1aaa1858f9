/* The present: a recording of top's own, taken a window at a time. */
#pragma once

#include <pthread.h>

#include "cli/options/sampling.h"
#include "cli/verbs/top/answer.h"

/* A busy daemon can take long to name a window, so a thread awaits it, and keys go on working. */
typedef struct WindowRequest {
    int done_fd; /* an eventfd that the thread writes last; -1 while nothing is asked for */
    pthread_t thread;
    int result;
    Reply reply;
    Error error;
} WindowRequest;

typedef struct Live {
    Sampling sampling;
    Client client; /* closed while nothing is recorded */
    int id;
    int window_fd; /* the XML of the window that is shown, or -1 */
    WindowRequest request;
} Live;

#define LIVE_EMPTY ((Live){.client = CLIENT_CLOSED, .window_fd = -1, .request.done_fd = -1})

void live_deinit(Live *live);

/* Whether it records what a tab needs. */
bool live_records(const Live *live, Tab tab);

/* Starts that, in place of any other recording. It may print warnings. */
int live_start(Live *live, const Target *target, Tab tab, Error *error);
void live_stop(Live *live);

/* Ends the window under way and asks for it, unless the one before has not been taken. */
int live_request_window(Live *live);

/* As target_wait(). While a window is awaited, it waits for that, up to `late_ns`. */
int live_wait(const Live *live, Target *target, uint64_t until_ns, uint64_t late_ns, Error *error);

/* Returns 1 if the window has come, or else 0. It is shown from now, unless one is to `keep`. */
int live_take_window(Live *live, bool keep, Error *error);

/* Begins an answer, and adds the window. */
int live_read(const Live *live, const Browser *browser, const Selection *asked, Answer *answer,
              Error *error);
