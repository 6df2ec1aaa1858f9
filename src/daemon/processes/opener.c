#include "daemon/processes/opener.h"

#include <string.h>

enum { ANCESTRY_MAX = 64 }; /* reused pids can make the chain of parents a loop */

typedef struct OpenJob {
    Job job;
    Files *files;
    File *file; /* for `finish` alone */
    FileKind kind;
    MmapEvent mapped;
    PinnedFile *pinned;
    int error;
    char path[];
} OpenJob;

static void run_open(Job *job)
{
    OpenJob *opening = CONTAINER_OF(job, OpenJob, job);
    switch (opening->kind) {
    case FILE_JIT:
        opening->error =
            pinned_file_open_jit(&opening->pinned, opening->mapped.pid, opening->mapped.seen_ns);
        break;
    case FILE_VDSO:
        opening->error = pinned_file_open_vdso(&opening->pinned);
        break;
    case FILE_KERNEL:
        opening->error = pinned_file_open_kernel(&opening->pinned);
        break;
    default:
        opening->error = pinned_file_open_mapped(&opening->pinned, &opening->mapped);
    }
}

static void finish_open(Job *job)
{
    OpenJob *opening = CONTAINER_OF(job, OpenJob, job);
    files_set_opened(opening->files, opening->file, TAKE(opening->pinned), opening->error);
}

static void destroy_open(Job *job)
{
    OpenJob *opening = CONTAINER_OF(job, OpenJob, job);
    pinned_file_unref(opening->pinned);
    free(opening);
}

static pid_t living_ancestor(const Processes *processes, const Program *program)
{
    for (int i = 0; i < ANCESTRY_MAX && program; i++) {
        pid_t parent_pid = program->parent_pid;
        program = processes_find(processes, parent_pid);
        if (!program || program->ended_ns == 0)
            return parent_pid;
    }
    return 0;
}

static OpenJob *open_job_new(Processes *processes, File *file)
{
    size_t path_bytes = strlen(file->name) + 1;
    OpenJob *opening = calloc(1, sizeof(*opening) + path_bytes);
    if (!opening)
        return NULL;
    const Program *program = processes_find(processes, file->route.pid);
    opening->job = (Job){.run = run_open, .finish = finish_open, .destroy = destroy_open};
    opening->files = &processes->files;
    opening->file = file;
    opening->kind = file->kind;
    opening->mapped = (MmapEvent){
        .key = file->key,
        .path = memcpy(opening->path, file->name, path_bytes),
        .pid = file->route.pid,
        .tid = file->route.tid,
        .ancestor = living_ancestor(processes, program),
        .start = file->route.start,
        .end = file->route.end,
        .seen_ns = file->seen_ns + processes->epoch_ns,
        .mapped_later = file->route.since_ns > file->seen_ns,
    };
    return opening;
}

void open_wanted_files(Processes *processes, Pool *pool, bool quiet)
{
    Files *files = &processes->files;
    VEC_FOREACH (wanted, &files->wanted) {
        OpenJob *opening = open_job_new(processes, *wanted);
        if (!opening) {
            files_set_opened(files, *wanted, NULL, -ENOMEM);
            continue;
        }
        (*wanted)->state = FILE_OPENING;
        opening->job.quiet = quiet;
        pool_submit(pool, &opening->job);
    }
    files->wanted.count = 0;
}
