/* Answers the daemon's questions, one at a time. */
#pragma once

#include "common/naming/channel.h"
#include "export/symbolizer/worker/cache.h"

typedef struct Server {
    Channel channel;
    Finder finder;
    Cache cache;
    Question question;
    uint64_t numbers[QUESTION_MAX_NUMBERS];
} Server;

/* The server must stay where it is. */
void server_init(Server *server, int socket_fd);
void server_deinit(Server *server);

/* Returns 0 when the daemon hangs up. */
int server_run(Server *server);

/* Opens a .dwo file of the present subject: where the compiler left it, or beside the subject. */
int server_open_split_dwarf(Server *server, const char *path);
