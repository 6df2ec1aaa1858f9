#include "daemon/processes/pinned-jit.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/profile/catalog.h"

pid_t jit_dump_pid(const char *path)
{
    const char *digits = text_after(basename(path), "jit-");
    char *end;
    long pid = digits ? strtol(digits, &end, 10) : 0;
    return pid > 0 && pid <= INT_MAX && text_after(end, ".dump") ? (pid_t)pid : 0;
}

void jit_process_list_dumps(JitProcess *process, const Maps *maps)
{
    const Mapping *newest[ARRAY_LEN(process->dumps)] = {0};
    for (uint32_t i = 0; maps && i < maps->count; i++) {
        const Mapping *mapping = &maps->mappings[i];
        if (!mapping->file || !jit_dump_pid(mapping->file->name))
            continue;
        if (!newest[0] || mapping->since_ns > newest[0]->since_ns) {
            newest[1] = newest[0];
            newest[0] = mapping;
        } else if (!newest[1] || mapping->since_ns > newest[1]->since_ns) {
            newest[1] = mapping;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(newest) && newest[i]; i++)
        process->dumps[i] = (MmapEvent){.key = newest[i]->file->key,
                                        .path = strdup(newest[i]->file->name),
                                        .start = newest[i]->start,
                                        .end = newest[i]->end};
}

void jit_process_deinit(JitProcess *process)
{
    for (size_t i = 0; i < ARRAY_LEN(process->dumps); i++)
        free((char *)process->dumps[i].path);
}

/* A runtime announces its jitdump file by mapping it. A child inherits that mapping. */
static void pin_jit_dump(PinnedJit *jit, int task, int root, const MmapEvent *mapped,
                         JitSource source)
{
    if (jit->files[source] >= 0)
        return;
    int fd = path_pin_mapped(task, root, mapped);
    jit->files[source] = fd;
    jit->history.sources[source].is_possible = fd >= 0;
}

/* A map is also looked for at each request, as a runtime may write it late, or replace it. */
static void pin_jit_map(PinnedFile *pinned, JitSource source, pid_t inner_pid, uint64_t started_ns)
{
    PinnedJit *jit = pinned->jit;
    snprintf(jit->map_names[source], sizeof(jit->map_names[source]), "perf-%d.map", inner_pid);
    jit->files[source] = path_pin(pinned->root, jit->map_names[source], RESOLVE_NO_SYMLINKS);
    jit->started_ns[source] = started_ns;
    jit->history.sources[source].is_possible = true;
}

/* The pid by which an ancestor knew itself, or 0. In a pid namespace, that needs it alive. */
static pid_t inner_pid_of(pid_t ancestor, bool in_namespace)
{
    User user;
    pid_t inner_pid;
    if (!in_namespace || ancestor == 0)
        return ancestor;
    AUTO_CLOSE int task = task_open(ancestor);
    bool is_known = task >= 0 && user_of_task(task, &user, &inner_pid) == 0;
    return is_known && inner_pid != ancestor ? inner_pid : 0;
}

int pinned_file_open_jit(PinnedFile **out, const JitProcess *process)
{
    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    TRY(pinned_file_new(&pinned, PINNED_JIT, MODULE_JIT));
    pinned->id.inode = (uint64_t)process->pid;
    pinned->id.changed_ns = process->started_ns;
    /* A new jitdump file has a process pinned anew. A symbolizer must not take it for the old one.
     */
    pinned->id.modified_ns = monotonic_ns();
    PinnedJit *jit = pinned->jit = TRY_ALLOC(calloc(1, sizeof(*jit)));
    for (size_t i = 0; i < JIT_SOURCE_COUNT; i++)
        jit->files[i] = -ENOENT;

    pid_t inner_pid;
    AUTO_CLOSE int task = TRY(task_open(process->pid));
    TRY(user_of_task(task, &pinned->user, &inner_pid));
    /* In this order, so that after an exec between the two, no mapping is listed. */
    pinned->maps = openat(task, "maps", O_RDONLY | O_CLOEXEC);
    pinned->memory = openat(task, "mem", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int root = TRY(SYS(openat(task, "root", O_PATH | O_CLOEXEC)));
    pinned->author = author_merge(pinned->user.uid, root_folder_author(root));
    pinned->root = path_pin(root, "tmp", RESOLVE_IN_ROOT);
    if (pinned->root >= 0)
        pin_jit_map(pinned, JIT_OWN_MAP, inner_pid, process->started_ns);

    for (size_t i = 0; i < JIT_ANCESTORS && pinned->root >= 0; i++) {
        const ForkedFrom *ancestor = &process->ancestors[i];
        pid_t pid = inner_pid_of(ancestor->pid, inner_pid != process->pid);
        JitSource source = JIT_PARENT_MAP + i;
        jit->history.sources[source].forked_ns = ancestor->forked_ns;
        if (pid != 0)
            pin_jit_map(pinned, source, pid, ancestor->started_ns);
    }

    for (size_t i = 0; i < ARRAY_LEN(process->dumps) && process->dumps[i].path; i++) {
        const MmapEvent *dump = &process->dumps[i];
        pid_t writer = jit_dump_pid(dump->path);
        bool is_own = writer == inner_pid;
        pin_jit_dump(jit, task, root, dump, is_own ? JIT_OWN_DUMP : JIT_INHERITED_DUMP);
        for (size_t j = 0; j < JIT_ANCESTORS && !is_own; j++)
            if (writer == inner_pid_of(process->ancestors[j].pid, inner_pid != process->pid))
                jit->history.sources[JIT_INHERITED_DUMP].forked_ns =
                    process->ancestors[j].forked_ns;
    }
    *out = TAKE(pinned);
    return 0;
}
