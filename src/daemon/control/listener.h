/* The control socket's place in the file system. */
#pragma once

#include "common/base/error.h"

typedef struct Listener Listener;

/*
 * Listens at `path`, for any user, and makes its folder if need be. A stale socket is replaced. One
 * that another daemon serves is -EADDRINUSE, and what is not a socket is left alone.
 */
int listener_new(Listener **out, const char *path, Error *error);

/* Removes the socket. */
void listener_free(Listener *listener);

int listener_fd(const Listener *listener);
