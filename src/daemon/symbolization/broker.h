/*
 * Serves a symbolizer's needs: files, memory and stores in the cache.
 *
 * Any of these calls can hang, so each symbolizer process sends its needs on a second socket, to a
 * thread that makes the call and replies. The broker's owner, which meanwhile waits for the answer
 * to its request, takes no part until a call is overdue. Then it leaves that thread behind, and
 * starts another, whose first reply is -ETIMEDOUT. A thread that waits for the symbolizer to take a
 * reply is never replaced, so only one thread at a time uses a socket.
 *
 * None of these functions blocks. They must come from one thread at a time.
 */
#pragma once

#include "daemon/symbolization/file-broker.h"

/* With so many overdue, a need gets -ETIMEDOUT at once, until one of them returns. */
enum { BROKER_STUCK_PER_CAUSE = 2, BROKER_STUCK_MAX = 64 };

typedef struct Broker Broker;
typedef struct BrokerThread BrokerThread;

/* `timeout_ns` bounds each call, and also the sum of one request's copies of memory. */
int broker_new(Broker **out, uint64_t timeout_ns);
void broker_unref(Broker *broker); /* takes NULL; each of its threads holds a reference */
DEFINE_CLEANUP(Broker, broker_unref)

/* Set its folders before the first thread starts. */
FileBroker *broker_files(Broker *broker);

/* Returns the symbolizer's end of the new thread's socket, which does not block. */
int broker_thread_start(Broker *broker, BrokerThread **out);
void broker_thread_stop(BrokerThread *thread);
DEFINE_CLEANUP(BrokerThread, broker_thread_stop)

/* What a symbolizer may ask for during one request. The pinned files must last until its end. */
typedef struct Grant {
    PinnedFile *pinned;
    PinnedFile *scripts;  /* which lead to the runtime's file; or NULL */
    PinnedFile *memory;   /* whose process may be read; or NULL */
    Author author;        /* of `pinned`, and of the files given so far */
    Author worker_author; /* of all that the symbolizer was given in earlier requests */
} Grant;

/* Only this thread's needs are served, until the request ends. Any other need is malformed. */
void broker_begin_request(BrokerThread *thread, const Grant *grant);

/*
 * Call it now and then. It replaces a thread whose call is overdue, and fails with -ETIMEDOUT if it
 * cannot. Returns 1 during a call. After any failure the symbolizer must be stopped.
 */
int broker_tend(BrokerThread **thread);

/*
 * Gives the grant's final `author`, even if it fails. After a failure the symbolizer may have gone
 * without a need, so its answer is void and it must be stopped.
 */
int broker_end_request(BrokerThread *thread, Author *out_author);
