/*
 * Serves the control protocol.
 *
 * No client can keep another out. Each level has its own share of connections and of memory for
 * unread replies, and each user a part of that share. Where one is full, the connection that has
 * been idle longest and holds nothing makes room. Ordinary users are served when nothing else
 * waits.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/control/request.h"

typedef struct Server Server;

typedef struct ServerPlan {
    sd_event *loop;
    const RequestType *types;          /* ends with a NULL name */
    Service *service;                  /* for the handlers */
    void (*emptied)(Service *service); /* the last connection has ended; may be NULL */
} ServerPlan;

/* Until server_set_access(), no group has any right. */
int server_new(Server **out, const ServerPlan *plan);

/* Frees every handle. Deferred requests stay valid until they are finished. */
void server_free(Server *server);

/* Also for the connections that are open. */
void server_set_access(Server *server, Access access);

/* Starts to accept connections. `listen_fd` must outlive the server. */
int server_listen(Server *server, int listen_fd);

/* Takes over a connected socket, also on failure. */
int server_adopt(Server *server, int fd);

size_t server_connection_count(const Server *server);
