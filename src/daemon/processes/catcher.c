#include "daemon/processes/catcher.h"

#include <string.h>

enum { ANCESTRY_MAX = 64 }; /* ends a walk that pids used again have turned into a loop */

typedef struct Catch {
    Job job;
    Files *files;
    File *file; /* for `finish` alone */
    FileKind kind;
    Sighting sighting;
    Subject *subject;
    int error;
    char path[];
} Catch;

static void run_catch(Job *job)
{
    Catch *catch = CONTAINER_OF(job, Catch, job);
    switch (catch->kind) {
    case FILE_JIT:
        catch->error =
            subject_catch_jit(&catch->subject, catch->sighting.pid, catch->sighting.seen_ns);
        break;
    case FILE_VDSO:
        catch->error = subject_catch_vdso(&catch->subject);
        break;
    case FILE_KERNEL:
        catch->error = subject_catch_kernel(&catch->subject);
        break;
    default:
        catch->error = subject_catch_file(&catch->subject, &catch->sighting);
    }
}

static void finish_catch(Job *job)
{
    Catch *catch = CONTAINER_OF(job, Catch, job);
    files_set_caught(catch->files, catch->file, TAKE(catch->subject), catch->error);
}

static void destroy_catch(Job *job)
{
    Catch *catch = CONTAINER_OF(job, Catch, job);
    subject_unref(catch->subject);
    free(catch);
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

static Catch *catch_new(Processes *processes, File *file)
{
    size_t path_bytes = strlen(file->name) + 1;
    Catch *catch = calloc(1, sizeof(*catch) + path_bytes);
    if (!catch)
        return NULL;
    const Program *program = processes_find(processes, file->route.pid);
    catch->job = (Job){.run = run_catch, .finish = finish_catch, .destroy = destroy_catch};
    catch->files = &processes->files;
    catch->file = file;
    catch->kind = file->kind;
    catch->sighting = (Sighting){
        .key = file->key,
        .path = memcpy(catch->path, file->name, path_bytes),
        .pid = file->route.pid,
        .tid = file->route.tid,
        .ancestor = living_ancestor(processes, program),
        .start = file->route.start,
        .end = file->route.end,
        .seen_ns = file->seen_ns + processes->epoch_ns,
        .mapped_later = file->route.since_ns > file->seen_ns,
    };
    return catch;
}

void catch_wanted_files(Processes *processes, Pool *pool, bool quiet)
{
    Files *files = &processes->files;
    VEC_FOREACH (wanted, &files->wanted) {
        Catch *catch = catch_new(processes, *wanted);
        if (!catch) {
            files_set_caught(files, *wanted, NULL, -ENOMEM);
            continue;
        }
        (*wanted)->state = FILE_CATCHING;
        catch->job.quiet = quiet;
        pool_submit(pool, &catch->job);
    }
    files->wanted.count = 0;
}
