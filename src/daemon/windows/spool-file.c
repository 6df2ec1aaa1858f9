#include "daemon/windows/spool-file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/io.h"
#include "common/base/log.h"

/* A write survives a crash at once. Surviving a power cut takes a sync, which costs more. */
#define SYNC_INTERVAL_NS (3500 * NS_PER_MS)

struct SpoolFile {
    _Atomic unsigned references;
    _Atomic bool started, closed, abandoned;
    int dir_fd, fd;
    char name[32];
    bool was_created; /* in the folder */
    bool on_disk;
    bool write_failed;
    uint64_t size;
    uint64_t synced_ns;
    Buffer backlog; /* what could not be written anywhere so far */
};

typedef struct Append {
    Job job;
    SpoolFile *file;
    Buffer bytes;
    bool last;
} Append;

int spool_file_new(SpoolFile **out, int dir_fd, uint64_t sequence)
{
    SpoolFile *file = malloc(sizeof(*file));
    if (!file)
        return -ENOMEM;
    *file = (SpoolFile){.references = 1, .dir_fd = dir_fd, .fd = -1, .on_disk = dir_fd >= 0};
    snprintf(file->name, sizeof(file->name), "%" PRIu64 ".spool", sequence);
    *out = file;
    return 0;
}

void spool_file_unref(SpoolFile *file)
{
    if (!file || --file->references > 0)
        return;
    closep(&file->fd);
    buffer_deinit(&file->backlog);
    free(file);
}

/* Copies the spool so far to `new_fd`, a descriptor or a negative errno, and goes on there. */
static int move_to(SpoolFile *file, int new_fd)
{
    AUTO_CLOSE int fd = TRY(new_fd);
    for (off_t done = 0; (uint64_t)done < file->size;)
        if (TRY(SYS(sendfile(fd, file->fd, &done, file->size - (uint64_t)done))) == 0)
            return -ENODATA;
    closep(&file->fd);
    file->fd = take_fd(&fd);
    return 0;
}

/* Creates the file, and again if it or its folder was removed or replaced. */
static int put_in_folder(SpoolFile *file)
{
    if (file->fd >= 0 && disk_is_same_file(file->dir_fd, file->name, file->fd))
        return 0;
    if (file->fd >= 0)
        unlinkat(file->dir_fd, file->name, 0);
    int fd = SYS(openat(file->dir_fd, file->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd == -ENOENT) /* until the archive has made the folder again */
        return file->fd >= 0 ? 0 : move_to(file, SYS(memfd_create(file->name, MFD_CLOEXEC)));
    file->was_created |= fd >= 0;
    TRY(move_to(file, fd));
    file->synced_ns = 0;
    return SYS(fsync(file->dir_fd));
}

static int write_to_disk(SpoolFile *file, const Buffer *bytes, bool last)
{
    TRY(put_in_folder(file));
    TRY(io_pwrite_all(file->fd, bytes->data, bytes->size, file->size));

    /* The last chunk decides the snapshot's name, which must be the same after a power cut. */
    uint64_t now_ns = monotonic_ns();
    if (!last && now_ns - file->synced_ns < SYNC_INTERVAL_NS)
        return 0;
    file->synced_ns = now_ns;
    return SYS(fdatasync(file->fd));
}

/* What is on the disk stays there, in case the daemon dies before the window ends. */
static int move_to_memory(SpoolFile *file)
{
    TRY(move_to(file, SYS(memfd_create(file->name, MFD_CLOEXEC))));
    file->on_disk = false;
    return 0;
}

static int store(SpoolFile *file, const Buffer *bytes, bool last)
{
    TRY(buffer_status(bytes));
    int r = file->on_disk ? write_to_disk(file, bytes, last) : 0;
    if (r < 0) {
        log_warning(r, "cannot write the spool %s: %m; keeping it in memory", file->name);
        file->write_failed = true;
    }
    if (r < 0 || file->fd < 0)
        TRY(move_to_memory(file));
    if (!file->on_disk)
        TRY(io_pwrite_all(file->fd, bytes->data, bytes->size, file->size));
    file->size += bytes->size;
    return 0;
}

/* Its samples count as lost, so no part of it may be recovered after a restart. */
static void discard(SpoolFile *file)
{
    if (file->was_created)
        unlinkat(file->dir_fd, file->name, 0);
    closep(&file->fd);
}

static void run_append(Job *job)
{
    Append *append = CONTAINER_OF(job, Append, job);
    SpoolFile *file = append->file;
    file->started = true;
    if (file->abandoned) {
        discard(file);
        return;
    }

    if (file->backlog.data)
        buffer_append(&file->backlog, append->bytes.data, append->bytes.size);
    else
        file->backlog = TAKE(append->bytes);
    int r = store(file, &file->backlog, append->last);
    if (r == 0) {
        buffer_deinit(&file->backlog);
    } else if (append->last) {
        log_error(r, "cannot keep the spool %s: %m; its samples count as lost", file->name);
        file->write_failed = true;
        discard(file);
    }
    file->closed = append->last;
}

static void destroy_append(Job *job)
{
    Append *append = CONTAINER_OF(job, Append, job);
    spool_file_unref(append->file);
    buffer_deinit(&append->bytes);
    free(append);
}

int spool_file_append(SpoolFile *file, Pool *pool, Buffer *bytes, bool last)
{
    Append *append = malloc(sizeof(*append));
    if (!append)
        return -ENOMEM;
    file->references++;
    *append = (Append){
        {.run = run_append, .destroy = destroy_append, .quiet = !last}, file, TAKE(*bytes), last};
    pool_submit(pool, &append->job);
    return 0;
}

static bool appends_to(const Job *job, void *file)
{
    return job->run == run_append && CONTAINER_OF(job, Append, job)->file == file;
}

void spool_file_abandon(SpoolFile *file, Pool *pool)
{
    file->abandoned = true;
    pool_cancel(pool, appends_to, file);
    if (file->started)
        (void)spool_file_append(file, pool, &(Buffer){0}, false);
}

bool spool_file_is_closed(const SpoolFile *file)
{
    return file->closed;
}

bool spool_file_write_failed(const SpoolFile *file)
{
    return file->write_failed;
}

int *spool_file_fd(SpoolFile *file)
{
    return &file->fd;
}
