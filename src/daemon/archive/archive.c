#include "daemon/archive/archive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "daemon/jobs/loop-pool.h"

enum {
    CLOSE_THREADS = 4,   /* a close() that hangs holds up no other */
    HELD_SPOOLS_MAX = 8, /* in a longer backlog, a spool is found by its name alone */
    FOLDER_CHECK_US = 15000000,
    RETRY_FIRST_US = 1000000,
    RETRY_LONGEST_US = 30000000,
};

typedef struct ExportJob {
    Job job;
    Archive *archive;
    bool under_way;
    ExportTask task;
} ExportJob;

enum { CLEANUP_COUNT = 1 << 0, CLEANUP_UNLINK = 1 << 1 };

/* Counts an abandoned spool's samples, closes a descriptor and unlinks the spool, each if asked. */
typedef struct CleanupJob {
    Job job;
    Archive *archive;
    unsigned chores;
    uint64_t sequence;
    int fd;
    LostSamplesList losses;
} CleanupJob;

struct Archive {
    SnapshotStore *store; /* the export job's, while that is under way */
    ArchiveHooks hooks;
    LoopPool disk_pool;  /* one thread, for all that uses the state folder */
    LoopPool close_pool; /* frees descriptors and memory, even while that thread hangs */
    sd_event_source *retry, *folder_check;
    int cancel_fd;
    ExportJob export;
    HeldSpool exported; /* the export job's spool as it began, for use while its thread runs */
    unsigned unlinks_pending;
    _Atomic unsigned jobs_running;

    Retention retention;
    bool pruning_due, wants_columns;
    Erasure erasure; /* that waits for the export job */
    uint64_t last_sequence;
    Backlog backlog; /* without the export job's */
    uint64_t retry_us;
    ArchiveStats stats;
};

static void run_cleanup(Job *base)
{
    CleanupJob *job = CONTAINER_OF(base, CleanupJob, job);
    Archive *archive = job->archive;
    archive->jobs_running++;
    if (job->chores & CLEANUP_COUNT) {
        int r = lost_samples_read(archive_folders(archive), job->sequence, job->fd, &job->losses);
        if (r < 0)
            log_warning(r, "cannot count the samples of an abandoned snapshot: %m");
    }
    closep(&job->fd);
    if (job->chores & CLEANUP_UNLINK)
        unlinkat(archive_folders(archive)->spool_fd, spool_name_format(job->sequence).text, 0);
    archive->jobs_running--;
}

static void finish_cleanup(Job *base)
{
    CleanupJob *job = CONTAINER_OF(base, CleanupJob, job);
    Archive *archive = job->archive;
    if (job->chores & CLEANUP_COUNT)
        archive->hooks.lost(archive->hooks.context, &job->losses);
    if (job->chores & CLEANUP_UNLINK) {
        archive->unlinks_pending--;
        archive->hooks.tried(archive->hooks.context, &(ArchiveOutcome){.text = "", .fd = -1});
    }
}

static void destroy_cleanup(Job *base)
{
    CleanupJob *job = CONTAINER_OF(base, CleanupJob, job);
    closep(&job->fd);
    VEC_DEINIT(&job->losses);
    free(job);
}

/*
 * Takes over `fd`, which may be -1. A spool that cannot be unlinked is exported at the next start.
 */
static void clean_up(Archive *archive, unsigned chores, uint64_t sequence, int fd)
{
    CleanupJob *job = malloc(sizeof(*job));
    if (!job) {
        if (chores & CLEANUP_COUNT)
            log_warning(-ENOMEM, "cannot count the samples of an abandoned snapshot: %m");
        closep(&fd);
        return;
    }
    *job = (CleanupJob){
        .job = {.run = run_cleanup, .finish = finish_cleanup, .destroy = destroy_cleanup},
        .archive = archive,
        .chores = chores,
        .sequence = sequence,
        .fd = fd,
    };
    archive->unlinks_pending += (chores & CLEANUP_UNLINK) != 0;
    loop_pool_submit(chores & CLEANUP_UNLINK ? &archive->disk_pool : &archive->close_pool,
                     &job->job);
}

/* On NFS and FUSE, even close() waits for the server. */
static void close_in_background(Archive *archive, int fd)
{
    if (fd >= 0)
        clean_up(archive, 0, 0, fd);
}

static void note_abandoned(Archive *archive, uint64_t sequence)
{
    archive->stats.abandoned++;
    log_error(0, "gave up on snapshot %" PRIu64 "; its samples count as lost", sequence);
}

/* A spool in memory is freed without waiting for the disk, which may hold its start. */
static void abandon(Archive *archive, PendingSpool window)
{
    close_in_background(archive, window.held_fd);
    bool in_memory = window.memory_fd >= 0;
    if (in_memory)
        clean_up(archive, CLEANUP_COUNT, window.sequence, window.memory_fd);
    clean_up(archive, in_memory ? CLEANUP_UNLINK : CLEANUP_COUNT | CLEANUP_UNLINK, window.sequence,
             -1);
    note_abandoned(archive, window.sequence);
    archive->hooks.tried(
        archive->hooks.context,
        &(ArchiveOutcome){window.sequence, -ENOBUFS, "too many snapshots wait to be written", -1});
}

static void add_to_backlog(Archive *archive, PendingSpool window)
{
    if (VEC_PUSH(&archive->backlog, window) < 0)
        abandon(archive, window);
    for (PendingSpool *excess;
         (excess = backlog_find_excess(&archive->backlog, archive->last_sequence));)
        abandon(archive, backlog_take(&archive->backlog, excess));
}

static void run_export(Job *job)
{
    ExportJob *export = CONTAINER_OF(job, ExportJob, job);
    Archive *archive = export->archive;
    archive->jobs_running++;
    export_task_run(&export->task, archive->store, archive->cancel_fd);
    archive->jobs_running--;
}

static void finish_export(Job *job);

/* The export job is embedded in the archive, so there is nothing to free. */
static void keep_export(UNUSED Job *job)
{
}

static void start_next_export(Archive *archive)
{
    ExportJob *export = &archive->export;
    bool erases = erasure_is_asked_for(&archive->erasure);
    PendingSpool *window = erases ? NULL : backlog_find_due(&archive->backlog);
    if (!export->under_way && (erases || window || archive->pruning_due)) {
        int r = erases ? archive_get_spools(archive, &archive->erasure.spools) : 0;
        *export = (ExportJob){
            .job = {.run = run_export, .finish = finish_export, .destroy = keep_export},
            .archive = archive,
            .under_way = true,
        };
        export->task = (ExportTask){
            .has_window = window,
            .window = window ? backlog_take(&archive->backlog, window) : spool_in_folder(0),
            .retention = archive->retention,
            .wants_columns = archive->wants_columns,
            .erasure = archive->erasure,
            .code = r,
            .snapshot_fd = -1,
            .columns_fd = -1,
        };
        archive->exported =
            (HeldSpool){export->task.window.sequence, export->task.window.memory_fd};
        archive->erasure = (Erasure){0};
        archive->pruning_due = false;
        loop_pool_submit(&archive->disk_pool, &export->job);
    }
    archive->stats.backlog =
        archive->backlog.count + (export->under_way && export->task.has_window);
    if (archive->stats.backlog == 0)
        archive->stats.failure = (Error){0};
}

static void schedule_retry(Archive *archive)
{
    if (sd_event_source_get_enabled(archive->retry, NULL) > 0)
        return;
    archive->retry_us = MIN(MAX(2 * archive->retry_us, RETRY_FIRST_US), RETRY_LONGEST_US);
    sd_event_source_set_time_relative(archive->retry, archive->retry_us);
    sd_event_source_set_enabled(archive->retry, SD_EVENT_ONESHOT);
}

/* On a full disk every window would fail, so each retry tries only one. */
static int on_retry(UNUSED sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Archive *archive = context;
    backlog_make_least_tried_due(&archive->backlog);
    start_next_export(archive);
    return 0;
}

/* Pruning starts with a look at the folders, which snapshots may be too rare to give. */
static int on_folder_check(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    Archive *archive = context;
    archive->pruning_due = true;
    start_next_export(archive);
    TRY(sd_event_source_set_time_relative(source, FOLDER_CHECK_US));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static void handle_export_result(Archive *archive, ExportTask *export)
{
    PendingSpool *window = &export->window;
    if (export->code >= 0) {
        log_debug("wrote %s", export->name.text);
        archive->stats.written++;
        archive->retry_us = 0;
        backlog_make_all_due(&archive->backlog);
        archive->hooks.written(archive->hooks.context, export->columns_fd);
    } else if (export->code == -EBADMSG && !export->losses_known) {
        archive->stats.failures++;
        archive->stats.abandoned++;
        log_error(0, "gave up on snapshot %" PRIu64 " (%s); how many samples it held is not known",
                  window->sequence, error_text(&export->error, export->code));
    } else if (export->code == -EBADMSG) {
        archive->stats.failures++;
        note_abandoned(archive, window->sequence);
        archive->hooks.lost(archive->hooks.context, &export->losses);
    } else if (export->code != -ENODATA) {
        archive->stats.failures++;
        error_format(&archive->stats.failure, 0, "%s", error_text(&export->error, export->code));
        log_error(export->code, "snapshot %" PRIu64 " failed, and will be tried again: %s",
                  window->sequence, archive->stats.failure.text);
        window->failures++;
        window->due = false;
        add_to_backlog(archive, *window);
        take_fd(&window->memory_fd);
    }
}

static void drop_erased_window(Archive *archive, uint64_t sequence)
{
    PendingSpool *window = backlog_find(&archive->backlog, sequence);
    if (!window)
        return;
    PendingSpool erased = backlog_take(&archive->backlog, window);
    close_in_background(archive, erased.memory_fd);
    close_in_background(archive, erased.held_fd);
    archive->hooks.tried(archive->hooks.context,
                         &(ArchiveOutcome){sequence, -ECANCELED, "its span was erased", -1});
}

static void handle_erasure_result(Archive *archive, const ExportTask *export)
{
    VEC_FOREACH (sequence, &export->erasure.sequences)
        drop_erased_window(archive, *sequence);
    archive->hooks.erased(archive->hooks.context, export->code, &export->erasure, &export->error);
}

static void finish_export(Job *job)
{
    Archive *archive = CONTAINER_OF(job, ExportJob, job)->archive;
    CLEANUP(export_task_deinit) ExportTask export = archive->export.task;
    archive->export.under_way = false;
    archive->stats.snapshots = export.snapshots;
    if (export.has_window)
        handle_export_result(archive, &export);
    else if (erasure_is_asked_for(&export.erasure))
        handle_erasure_result(archive, &export);
    if (archive->backlog.count > 0)
        schedule_retry(archive);
    start_next_export(archive);

    const char *text = export.code < 0 ? error_text(&export.error, export.code) : export.name.text;
    archive->hooks.tried(
        archive->hooks.context,
        &(ArchiveOutcome){export.window.sequence, export.code, text, export.snapshot_fd});
    close_in_background(archive, take_fd(&export.snapshot_fd));
}

void archive_free(Archive *archive)
{
    if (!archive)
        return;
    sd_event_source_disable_unref(archive->retry);
    sd_event_source_disable_unref(archive->folder_check);
    if (archive->cancel_fd >= 0)
        eventfd_write(archive->cancel_fd, 1);
    loop_pool_deinit(&archive->disk_pool);
    loop_pool_deinit(&archive->close_pool);
    if (archive->jobs_running > 0)
        return; /* a thread hangs on the disk, and would use the archive if it came back */

    if (archive->export.under_way)
        export_task_deinit(&archive->export.task);
    VEC_FOREACH (window, &archive->backlog) {
        if (window->memory_fd >= 0)
            log_error(0, "snapshot %" PRIu64 " never reached the disk, and is lost",
                      window->sequence);
        closep(&window->memory_fd);
        closep(&window->held_fd);
    }
    VEC_DEINIT(&archive->backlog);
    store_free(archive->store);
    closep(&archive->cancel_fd);
    free(archive);
}

DEFINE_CLEANUP(Archive, archive_free)

int archive_new(Archive **out, sd_event *loop, Folders *folders, ArchiveHooks hooks, Error *error)
{
    CLEANUP(archive_freep) Archive *archive = TRY_ALLOC(malloc(sizeof(*archive)));
    *archive = (Archive){.hooks = hooks, .cancel_fd = -1};

    AUTO_VEC U64Vec spools = {0};
    TRY(store_new(&archive->store, folders, &spools, error));
    VEC_FOREACH (sequence, &spools)
        TRY(VEC_PUSH(&archive->backlog, spool_in_folder(*sequence)));
    if (spools.count > 0)
        log_info("recovering %zu unfinished snapshot%s", spools.count, spools.count > 1 ? "s" : "");
    archive->last_sequence = store_last_sequence(archive->store);
    archive->stats.snapshots = store_stats(archive->store);

    archive->cancel_fd = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    TRY(loop_pool_init(&archive->disk_pool, loop, "archive", 1));
    TRY(loop_pool_init(&archive->close_pool, loop, "close", CLOSE_THREADS));
    TRY(sd_event_add_time(loop, &archive->retry, CLOCK_MONOTONIC, 0, 0, on_retry, archive));
    TRY(sd_event_source_set_enabled(archive->retry, SD_EVENT_OFF));
    TRY(sd_event_add_time_relative(loop, &archive->folder_check, CLOCK_MONOTONIC, FOLDER_CHECK_US,
                                   0, on_folder_check, archive));
    *out = TAKE(archive);
    return 0;
}

const Folders *archive_folders(const Archive *archive)
{
    return store_folders(archive->store);
}

void archive_set_retention(Archive *archive, Retention retention)
{
    archive->retention = retention;
    archive->pruning_due = true;
    start_next_export(archive);
}

void archive_want_columns(Archive *archive, bool wanted)
{
    archive->wants_columns = wanted;
}

void archive_erase(Archive *archive, Span span, uint64_t last_sequence)
{
    archive->erasure = (Erasure){.span = span, .last_sequence = last_sequence};
    start_next_export(archive);
}

uint64_t archive_last_sequence(const Archive *archive)
{
    return archive->last_sequence;
}

void archive_submit(Archive *archive, uint64_t sequence, int spool_fd)
{
    PendingSpool window = spool_in_folder(sequence);

    archive->last_sequence = MAX(archive->last_sequence, sequence);

    /* Only memfds and files on tmpfs have seals, so this fstat() never reaches a disk. */
    struct stat status;
    if (fcntl(spool_fd, F_GET_SEALS) >= 0 && fstat(spool_fd, &status) == 0 &&
        status.st_nlink == 0) {
        window.memory_fd = spool_fd;
        window.memory_bytes = (uint64_t)status.st_size;
    } else if (archive->backlog.count < HELD_SPOOLS_MAX) {
        window.held_fd = spool_fd;
    } else {
        close_in_background(archive, spool_fd);
    }
    add_to_backlog(archive, window);
    start_next_export(archive);
}

int archive_get_spools(const Archive *archive, Spools *out)
{
    out->folder_fd = archive_folders(archive)->spool_fd;
    VEC_FOREACH (window, &archive->backlog)
        TRY(spools_hold(out, window->sequence, MAX(window->memory_fd, window->held_fd)));
    const HeldSpool *exported = &archive->exported;
    return archive->export.under_way ? spools_hold(out, exported->sequence, exported->fd) : 0;
}

void archive_retry_now(Archive *archive)
{
    backlog_make_all_due(&archive->backlog);
    start_next_export(archive);
}

bool archive_is_idle(const Archive *archive)
{
    return !archive->export.under_way && archive->unlinks_pending == 0 &&
           !backlog_find_due(&archive->backlog);
}

const ArchiveStats *archive_stats(const Archive *archive)
{
    return &archive->stats;
}
