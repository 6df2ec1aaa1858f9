/* A queue through which any thread hands jobs to one thread, its owner. An eventfd wakes it. */
#pragma once

#include "common/base/macro.h"

typedef struct Job Job;

/* Embed it in a larger struct. Only `destroy` is required. */
struct Job {
    void (*run)(Job *job);     /* on a pool's thread; it may block */
    void (*finish)(Job *job);  /* then on the thread that owns the mailbox */
    void (*destroy)(Job *job); /* last, and also if the others never ran; on any thread */
    bool quiet;                /* posting it does not wake the owner */
    Job *next;
};

typedef struct JobQueue {
    Job *first, *last;
} JobQueue;

void job_queue_push(JobQueue *queue, Job *job);
Job *job_queue_pop(JobQueue *queue);
void job_queue_destroy_all(JobQueue *queue);

typedef struct Mailbox Mailbox;

int mailbox_new(Mailbox **out);

/* Destroys the jobs that wait in it. */
void mailbox_free(Mailbox *mailbox);

/* Readable while a job that is not quiet waits. */
int mailbox_fd(const Mailbox *mailbox);

/* From any thread. */
void mailbox_post(Mailbox *mailbox, Job *job);

/* From any thread: makes the descriptor readable, with no job. */
void mailbox_wake(Mailbox *mailbox);

/* Finishes and destroys the jobs that wait, in order. A `finish` may free the mailbox. */
void mailbox_dispatch(Mailbox *mailbox);

/*
 * mailbox_post() in two steps, for a caller that holds a lock which the woken owner would run into.
 * The job may be NULL. If the first returns true, the second must follow, and may do so after
 * mailbox_free().
 */
bool mailbox_push(Mailbox *mailbox, Job *job);
void mailbox_signal(Mailbox *mailbox);
