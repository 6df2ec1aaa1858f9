/* A server with a few requests of its own, and a loop that a test turns by hand. */
#pragma once

#include "daemon/control/server.h"

/* The handlers' own state, in the place of the daemon's. */
struct Service {
    sd_event *loop;
    Server *server;
    Request *deferred; /* by `later`, for the test to finish */
    int echoes, held;
};

enum { RIG_HANDLES_PER_USER = 3, RIG_FLOOD_ROWS = 100000 };

/*
 * `echo WORD...` gives a row for each word, `number n=1..9` gives it back, `flood` gives megabytes,
 * `later` is deferred, and `hold` and `drop ID` make and free a handle. It aborts on failure.
 */
void rig_init(Service *rig);
void rig_deinit(Service *rig);

/* Returns the client's end, which does not block. */
int rig_connect(Service *rig);

/* Runs the loop until nothing is left to do. */
void rig_settle(Service *rig);

/* Appends what the server has to say now. Returns false once it has hung up. */
bool rig_receive(Service *rig, int fd, Buffer *out);
