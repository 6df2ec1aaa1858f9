/* The command line's connection to a daemon: the machine's, or a private one. */
#pragma once

#include <sys/types.h>

#include "cli/output/file.h"
#include "common/base/error.h"
#include "common/protocol/protocol.h"

typedef struct Client {
    int fd;
    pid_t private_pid; /* of the daemon, if it is our own */
    int timeout_s;     /* for each reply; 0 for the limit that suits the request */
} Client;

#define CLIENT_CLOSED ((Client){.fd = -1})

/* Hangs up, and waits for a private daemon to end. */
void client_deinit(Client *client);

/* These print nothing. After a refusal, the sentence starts with the errno's name. */

/* To the daemon at the socket. -ECONNREFUSED if nothing listens there. */
int client_connect(Client *client, Error *error);

/* Returns 0 for OK, or else the negative errno of the refusal or the failure. */
int client_ask(Client *client, const char *request, Reply *reply, Error *error);

/* The same for a request that words_append() built. */
int client_ask_words(Client *client, const Buffer *request, Reply *reply, Error *error);

/*
 * Connects and asks the first request of a measurement. A private daemon, with the caller's rights,
 * is started and asked instead where nothing listens or, for a measurement of `one_process`, where
 * the daemon does not serve this user.
 */
int client_begin(Client *client, const Buffer *request, bool one_process, Reply *reply,
                 Error *error);

/* One request to the daemon at the socket, on a connection of its own. */
int client_ask_once(const char *request, Reply *reply, Error *error);

/* Copies the XML that came with a reply to `file`, out of gzip with `unpack`, and commits it. */
int client_save_xml(int xml_fd, bool unpack, OutputFile *file, Error *error);
