#include "daemon/jobs/mailbox.h"

#include <pthread.h>
#include <sys/eventfd.h>

struct Mailbox {
    pthread_mutex_t lock;
    JobQueue jobs;
    int fd;
    bool signalled;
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
    *mailbox = (Mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .fd = take_fd(&fd)};
    *out = mailbox;
    return 0;
}

void mailbox_free(Mailbox *mailbox)
{
    if (!mailbox)
        return;
    mailbox->freed = true;
    if (mailbox->dispatching)
        return;
    job_queue_destroy_all(&mailbox->jobs);
    close(mailbox->fd);
    pthread_mutex_destroy(&mailbox->lock);
    free(mailbox);
}

int mailbox_fd(const Mailbox *mailbox)
{
    return mailbox->fd;
}

static void signal_owner(Mailbox *mailbox)
{
    if (!mailbox->signalled)
        mailbox->signalled = eventfd_write(mailbox->fd, 1) == 0;
}

void mailbox_wake(Mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    signal_owner(mailbox);
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_post(Mailbox *mailbox, Job *job)
{
    pthread_mutex_lock(&mailbox->lock);
    if (!job->quiet)
        signal_owner(mailbox);
    job_queue_push(&mailbox->jobs, job);
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_dispatch(Mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    eventfd_t count;
    if (mailbox->signalled)
        mailbox->signalled = eventfd_read(mailbox->fd, &count) < 0 && errno != EAGAIN;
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
