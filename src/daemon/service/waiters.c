#include "daemon/service/waiters.h"

enum { WAITERS_MAX = 128 }; /* each may stand for a window in the archive's backlog */

void waiters_deinit(Waiters *waiters)
{
    VEC_FOREACH (waiter, waiters)
        request_finish(waiter->request,
                       ERROR(&waiter->request->error, -ESHUTDOWN, "the daemon has stopped"));
    VEC_DEINIT(waiters);
}

int waiters_reserve(Waiters *waiters, Request *request)
{
    if (waiters->count == WAITERS_MAX)
        return ERROR(&request->error, -EAGAIN, "%d such requests wait already; try again later",
                     WAITERS_MAX);
    return VEC_RESERVE(waiters, 1);
}

int waiters_add(Waiters *waiters, Request *request, uint64_t number)
{
    waiters->items[waiters->count++] = (Waiter){request, number};
    return REQUEST_DEFERRED;
}

Request *waiters_take(Waiters *waiters, uint64_t number)
{
    VEC_FOREACH (waiter, waiters)
        if (waiter->number == number) {
            Request *request = waiter->request;
            *waiter = waiters->items[--waiters->count];
            return request;
        }
    return NULL;
}
