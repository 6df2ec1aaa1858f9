#include "daemon/processes/open-job.h"

#include "daemon/processes/ancestors.h"

typedef struct OpenJob {
    Job job;
    Files *files;
    File *file; /* for `finish` alone */
    FileKind kind;
    MmapEvent event;
    JitProcess jit;
    PinnedFile *runtime; /* for scripts, or NULL */
    RuntimeMapping runtime_mapping;
    PinnedFile *pinned;
    int error;
    char path[];
} OpenJob;

static int open_scripts(OpenJob *open_job)
{
    if (!open_job->runtime)
        return -ENOENT;
    return pinned_file_open_scripts(&open_job->pinned, open_job->path, open_job->event.pid,
                                    open_job->runtime, open_job->runtime_mapping);
}

static void run_open(Job *job)
{
    OpenJob *open_job = CONTAINER_OF(job, OpenJob, job);
    switch (open_job->kind) {
    case FILE_JIT:
        open_job->error = pinned_file_open_jit(&open_job->pinned, &open_job->jit);
        break;
    case FILE_SCRIPTS:
        open_job->error = open_scripts(open_job);
        break;
    case FILE_VDSO:
        open_job->error = pinned_file_open_vdso(&open_job->pinned);
        break;
    case FILE_KERNEL:
        open_job->error = pinned_file_open_kernel(&open_job->pinned);
        break;
    default:
        open_job->error = pinned_file_open_mapped(&open_job->pinned, &open_job->event);
    }
}

static void finish_open(Job *job)
{
    OpenJob *open_job = CONTAINER_OF(job, OpenJob, job);
    files_set_opened(open_job->files, open_job->file, TAKE(open_job->pinned), open_job->error);
}

static void destroy_open(Job *job)
{
    OpenJob *open_job = CONTAINER_OF(job, OpenJob, job);
    pinned_file_unref(open_job->pinned);
    pinned_file_unref(open_job->runtime);
    jit_process_deinit(&open_job->jit);
    free(open_job);
}

static OpenJob *open_job_new(Processes *processes, File *file)
{
    size_t path_bytes = strlen(file->name) + 1;
    OpenJob *open_job = calloc(1, sizeof(*open_job) + path_bytes);
    if (!open_job)
        return NULL;
    const ProcessImage *image = processes_find(processes, file->via.pid);
    open_job->job = (Job){.run = run_open, .finish = finish_open, .destroy = destroy_open};
    open_job->files = &processes->files;
    open_job->file = file;
    open_job->kind = file->kind;
    open_job->event = (MmapEvent){
        .key = file->key,
        .path = memcpy(open_job->path, file->name, path_bytes),
        .pid = file->via.pid,
        .tid = file->via.tid,
        .ancestor = processes_living_ancestor(processes, image),
        .start = file->via.start,
        .end = file->via.end,
        .seen_ns = file->seen_ns + processes->epoch_ns,
        .mapped_later = file->via.since_ns > file->seen_ns,
    };
    open_job->jit = (JitProcess){.pid = file->via.pid, .started_ns = open_job->event.seen_ns};
    if (file->kind == FILE_JIT && image) {
        processes_list_ancestors(processes, image, open_job->jit.ancestors);
        jit_process_list_dumps(&open_job->jit, image->maps);
    }
    const File *runtime =
        file->kind == FILE_SCRIPTS ? files_get(open_job->files, file->runtime.scripts.file) : NULL;
    if (runtime && runtime->pinned) {
        open_job->runtime = pinned_file_ref(runtime->pinned);
        open_job->runtime_mapping = file->runtime.scripts.mapping;
    }
    return open_job;
}

void processes_open_wanted_files(Processes *processes, Pool *pool, bool quiet)
{
    Files *files = &processes->files;
    JobQueue jobs = {0};
    VEC_FOREACH (wanted, &files->wanted) {
        OpenJob *open_job = open_job_new(processes, *wanted);
        if (!open_job) {
            files_set_opened(files, *wanted, NULL, -ENOMEM);
            continue;
        }
        (*wanted)->state = FILE_OPENING;
        open_job->job.quiet =
            quiet && open_job->kind != FILE_SCRIPTS; /* its process may end soon */
        job_queue_push(&jobs, &open_job->job);
    }
    pool_submit_all(pool, &jobs);
    files->wanted.count = 0;
}
