/* Runs a browser: on the screen until the user quits, or else as views that are printed. */
#pragma once

#include "cli/verbs/top/live.h"
#include "cli/verbs/top/past.h"

/* The options fill it. `past.selection` holds the filters of a live view too. */
typedef struct Session {
    Browser browser;
    Live live;
    Past past;
    Target target;
    uint64_t delay_ns; /* between live views */
    uint64_t views;    /* to print, or 0 for no limit */
} Session;

/* A live browser must have its target prepared, and its recording started. */

/* Returns -ENOTTY, having done nothing, where there is no terminal to draw on. */
int session_browse(Session *session, Error *error);

/* Returns an exit status, or a negative errno. */
int session_print(Session *session, Error *error);
