#include "daemon/jobs/mailbox.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct Mailbox {
    pthread_mutex_t lock;
    JobQueue jobs;
    int fd;
    _Atomic unsigned references; /* the owner's, and one for a signal that is about to be sent */
    bool signalled;              /* or about to be */
    bool dispatching;
    bool freed; /* during mailbox_dispatch(), which then frees it */
};

void job_queue_push(JobQueue *queue, Job *job)
{
    job->next = NULL;
    if (queue->first)
        queue->last->next = job;
    else
        queue->first = job;
    queue->last = job;
}

Job *job_queue_pop(JobQueue *queue)
{
    Job *job = queue->first;
    if (job)
        queue->first = job->next;
    return job;
}

void job_queue_destroy_all(JobQueue *queue)
{
    for (Job *job; (job = job_queue_pop(queue));)
        job->destroy(job);
}

int mailbox_new(Mailbox **out)
{
    AUTO_CLOSE int fd = TRY(SYS(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
    Mailbox *mailbox = TRY_ALLOC(malloc(sizeof(*mailbox)));
    *mailbox = (Mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .fd = take_fd(&fd), .references = 1};
    *out = mailbox;
    return 0;
}

static void unref(Mailbox *mailbox)
{
    if (--mailbox->references > 0)
        return;
    close(mailbox->fd);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

void mailbox_free(Mailbox *mailbox)
{
    if (!mailbox)
        return;
    mailbox->freed = true;
    if (mailbox->dispatching)
        return;
    job_queue_destroy_all(&mailbox->jobs);
    unref(mailbox);
}

int mailbox_fd(const Mailbox *mailbox)
{
    return mailbox->fd;
}

bool mailbox_push(Mailbox *mailbox, Job *job)
{
    pthread_mutex_lock(&mailbox->lock);
    bool needs_signal = !mailbox->signalled && !(job && job->quiet);
    if (needs_signal) {
        mailbox->signalled = true;
        mailbox->references++;
    }
    if (job)
        job_queue_push(&mailbox->jobs, job);
    pthread_mutex_unlock(&mailbox->lock);
    return needs_signal;
}

void mailbox_signal(Mailbox *mailbox)
{
    eventfd_write(mailbox->fd, 1);
    unref(mailbox);
}

void mailbox_post(Mailbox *mailbox, Job *job)
{
    if (mailbox_push(mailbox, job))
        mailbox_signal(mailbox);
}

void mailbox_wake(Mailbox *mailbox)
{
    mailbox_post(mailbox, NULL);
}

void mailbox_dispatch(Mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    eventfd_t count;
    if (mailbox->signalled)
        mailbox->signalled = eventfd_read(mailbox->fd, &count) < 0; /* it is yet to come */
    JobQueue jobs = TAKE(mailbox->jobs);
    pthread_mutex_unlock(&mailbox->lock);

    mailbox->dispatching = true;
    for (Job *job; (job = job_queue_pop(&jobs));) {
        if (job->finish && !mailbox->freed)
            job->finish(job);
        job->destroy(job);
    }
    mailbox->dispatching = false;
    if (mailbox->freed)
        mailbox_free(mailbox);
}
