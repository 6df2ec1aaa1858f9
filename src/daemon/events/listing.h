/*
 * Searches the machine's events, and tries whether they open. That takes a while and anyone may
 * ask, so it runs on a thread of its own, which remembers what it has found for a minute.
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/events/event.h"

typedef enum Opens { OPENS_UNTRIED, OPENS_YES, OPENS_NO } Opens;

typedef struct ListedEvent {
    EventSource source;
    Opens opens;
    const char *name, *description;
} ListedEvent;

typedef struct EventSearch {
    /*
     * Looked for in names and descriptions, in any case. With `*`, `?` or `[` it must match a whole
     * name. It is copied.
     */
    const char *pattern;

    /*
     * Closing a tracepoint takes tens of milliseconds, so they are tried only for a trusted caller,
     * and only if few match. Such a caller also has more room in the queue.
     */
    bool trusted;

    /* On the loop's thread: `found` for each event, then `done` once, also after a failure. */
    void (*found)(void *context, const ListedEvent *event);
    void (*done)(void *context, int code);
    void *context;
} EventSearch;

typedef struct EventListing EventListing;

/* `sys_path` is not copied. The thread starts with the first search. */
int event_listing_new(EventListing **out, sd_event *loop, const char *sys_path);

/* Searches that are under way are done with -ECANCELED. */
void event_listing_free(EventListing *listing);

/* -EAGAIN if too many searches wait. After a failure, no hook is called. */
int event_listing_search(EventListing *listing, const EventSearch *search);
