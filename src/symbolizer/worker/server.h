/* Answers the daemon's requests, one at a time. */
#pragma once

#include "common/worker/message.h"
#include "symbolizer/worker/runtime-requests.h"

typedef struct Server {
    MessageSocket peer, needs;
    Finder finder;
    Cache cache;
    SymbolizerRequest request;
    uint64_t numbers[REQUEST_MAX_NUMBERS];
    JitHistory jit_history;
    JitTime jit_times[REQUEST_MAX_NUMBERS];
    ScriptKey keys[REQUEST_MAX_NUMBERS];
    RuntimeRequests runtimes;
} Server;

/* The server must not move. With a `build` of 0, it uses no cache on disk. */
void server_init(Server *server, int socket_fd, int needs_fd, uint64_t build);
void server_deinit(Server *server);

/* Returns 0 when the daemon hangs up. */
int server_run(Server *server);
