/* Deferred requests, each waiting for a number. All zeros is none. */
#pragma once

#include "daemon/control/request.h"

typedef struct Waiter {
    Request *request;
    uint64_t number;
} Waiter;

typedef VEC(Waiter) Waiters;

/* Refuses those that still wait. */
void waiters_deinit(Waiters *waiters);

/* Makes sure that the next waiters_add() has room, or refuses the request. */
int waiters_reserve(Waiters *waiters, Request *request);

/* Returns REQUEST_DEFERRED. */
int waiters_add(Waiters *waiters, Request *request, uint64_t number);

/* Removes and returns one that waits for `number`, or NULL. */
Request *waiters_take(Waiters *waiters, uint64_t number);
