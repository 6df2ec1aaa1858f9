#include "daemon/processes/processes.h"

#include <stdio.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"

/* A task can be sampled after its exit record, and those samples may then wait to be unwound. */
#define GRACE_NS (2500 * NS_PER_MS)

/* Each version of the kernel costs a reading of kallsyms, and every round may lose records. */
#define KERNEL_MIN_AGE_NS (2 * NS_PER_S)

/* Each has the process's JIT files pinned anew. Those that it announces later are not read. */
enum { JIT_DUMPS_MAX = 8 };

#define HUGE_PAGE_BYTES (2 * MIB)

/* With its texts and the index of its tasks. */
#define IMAGE_BYTES (sizeof(ProcessImage) + 512)

static void free_task(Processes *processes, ProcessImage *image, Task *task)
{
    map_remove(&image->tasks, (uint32_t)task->tid);
    image->live_tasks -= task->ended_ns == 0;
    processes->bytes -= sizeof(*task);
    cgroup_reading_set(&task->cgroup.latest, NULL);
    cgroup_reading_set(&task->cgroup.before_move, NULL);
    free(task);
}

void processes_unref(Processes *processes, ProcessImage *image)
{
    if (!image || --image->references > 0)
        return;
    MAP_FOREACH (Task, task, &image->tasks)
        free_task(processes, image, task);
    map_deinit(&image->tasks);
    maps_unref(image->maps, &processes->files);
    files_unref(&processes->files, image->jit);
    files_unref(&processes->files, image->scripts);
    processes->bytes -= IMAGE_BYTES;
    free(image->exe);
    free(image->plan);
    cgroup_reading_set(&image->cgroup, NULL);
    lineage_unref(image->lineage);
    program_set(&image->program, NULL);
    free(image);
}

void processes_deinit(Processes *processes)
{
    MAP_FOREACH (ProcessImage, image, &processes->images)
        processes_unref(processes, image);
    map_deinit(&processes->images);
    maps_unref(processes->kernel_code, &processes->files);
    files_deinit(&processes->files);
}

size_t processes_bytes(const Processes *processes)
{
    return processes->bytes + processes->files.bytes;
}

void image_set_exe(ProcessImage *image, const char *text, size_t length)
{
    if (text && image->exe && strncmp(image->exe, text, length) == 0 && image->exe[length] == '\0')
        return;
    free(image->exe);
    image->exe = text ? strndup(text, length) : NULL;
    image->revision++;
    program_set(&image->program, NULL);
}

void image_rename_task(ProcessImage *image, Task *task, const char *name, uint64_t time_ns)
{
    task->named_ns = time_ns;
    if (text_equal(task->name, name))
        return;
    snprintf(task->name, sizeof(task->name), "%s", name);
    task->revision++;
    if (task->tid == image->pid) {
        if (!text_equal(image->name, task->name))
            program_set(&image->program, NULL);
        memcpy(image->name, task->name, sizeof(image->name));
        image->revision++;
    }
}

void image_update_exe(ProcessImage *image, const char *text)
{
    if (text)
        image_set_exe(image, text, strlen(text));
}

void image_set_parent(ProcessImage *image, ProcessImage *parent)
{
    if (!parent->program && !text_equal(parent->name, NAME_UNKNOWN))
        parent->program = program_new(parent->pid, parent->id, parent->name, parent->exe);
    lineage_set_parent(image->lineage, parent->pid, parent->program, parent->lineage);
}

ProcessImage *processes_start(Processes *processes, pid_t pid, uint64_t time_ns)
{
    ProcessImage *former = map_remove(&processes->images, (uint32_t)pid);
    if (former && former->ended_ns == 0)
        former->ended_ns = time_ns;
    processes_unref(processes, former);

    AUTO_FREE ProcessImage *image = malloc(sizeof(*image));
    ImageLineage *lineage = lineage_new(&processes->bytes);
    if (!image || !lineage || map_put(&processes->images, (uint32_t)pid, image) < 0) {
        lineage_unref(lineage);
        return NULL;
    }
    *image = (ProcessImage){
        .id = ++processes->last_id,
        .references = 1,
        .pid = pid,
        .name = NAME_UNKNOWN,
        .revision = 1,
        .lineage = lineage,
        .born_ns = time_ns,
        .started_ns = time_ns ? time_ns + processes->epoch_ns : 0,
    };
    processes->bytes += IMAGE_BYTES;
    return TAKE(image);
}

ProcessImage *processes_get(Processes *processes, pid_t pid)
{
    ProcessImage *image = processes_find(processes, pid);
    if (image)
        return image;
    image = processes_start(processes, pid, 0);
    if (image && pid <= 0)
        snprintf(image->name, sizeof(image->name), "%s", pid == 0 ? "swapper" : "[exiting]");
    return image;
}

Task *processes_get_task(Processes *processes, ProcessImage *image, pid_t tid)
{
    Task *known = map_get(&image->tasks, (uint32_t)tid);
    if (known)
        return known;

    AUTO_FREE Task *task = malloc(sizeof(*task));
    if (!task || map_put(&image->tasks, (uint32_t)tid, task) < 0)
        return NULL;
    *task = (Task){.id = ++processes->last_id, .tid = tid, .revision = 1};
    memcpy(task->name, image->name, sizeof(task->name));
    image->live_tasks++;
    processes->bytes += sizeof(*task);
    return TAKE(task);
}

void processes_end_task(Processes *processes, ProcessImage *image, Task *task, uint64_t time_ns)
{
    if (task->ended_ns == 0) {
        task->ended_ns = MAX(time_ns, 1U);
        image->live_tasks--;
    }
    /* A stale image may have threads whose records were lost. */
    if (image->live_tasks == 0 && image->ended_ns == 0 && processes_is_current(processes, image))
        image->ended_ns = task->ended_ns;
}

static void start_task(Processes *processes, ProcessImage *image, const SidebandRecord *record,
                       const char *name)
{
    Task *former = map_get(&image->tasks, (uint32_t)record->tid);
    if (former)
        free_task(processes, image, former);
    Task *task = processes_get_task(processes, image, record->tid);
    if (task) {
        task->born_ns = record->time_ns;
        image_rename_task(image, task, name, record->time_ns);
    }
}

/* The user is not inherited, as a fork often changes it first thing. */
static void inherit_lineage(const Processes *processes, ProcessImage *image, ProcessImage *parent)
{
    /* A stale parent may run another program by now, and pid 0 is any of another namespace. */
    if (parent->pid <= 0 || !processes_is_current(processes, parent))
        return;
    image_set_parent(image, parent);
    lineage_set_arguments(image->lineage, parent->lineage->arguments,
                          parent->lineage->argument_bytes);
    if (text_equal(image->name, parent->name))
        program_set(&image->program, parent->program);
}

static void apply_fork(Processes *processes, const SidebandRecord *record)
{
    ProcessImage *parent = processes_get(processes, record->parent_pid);
    if (!parent) {
        processes_start(processes, record->pid, record->time_ns);
        return;
    }
    char name[TASK_NAME_BYTES];
    const Task *forker = map_get(&parent->tasks, (uint32_t)record->parent_tid);
    memcpy(name, forker ? forker->name : parent->name, sizeof(name));

    ProcessImage *image = parent;
    if (record->pid != record->parent_pid) {
        image = processes_start(processes, record->pid, record->time_ns);
        if (!image)
            return;
        image->parent_pid = parent->pid;
        image->synced_ns = parent->synced_ns;
        image->maps = maps_ref(parent->maps);
        image->forked_ns = record->time_ns;
        image->forked_from[0] = (ForkedFrom){parent->pid, parent->started_ns, record->time_ns};
        image->forked_from[1] = parent->forked_from[0];
        cgroup_reading_set(&image->cgroup, parent->cgroup);
        image_update_exe(image, parent->exe);
    }
    start_task(processes, image, record, name);
    if (image != parent)
        inherit_lineage(processes, image, parent);
}

static void apply_exec(Processes *processes, const SidebandRecord *record)
{
    ProcessImage *former = processes_find(processes, record->pid);
    if (former)
        former->references++;
    ProcessImage *image = processes_start(processes, record->pid, record->time_ns);
    if (image) {
        image->synced_ns = record->time_ns;
        image->awaits_exe = true;
        if (former) {
            image->parent_pid = former->parent_pid;
            image->forked_ns = former->forked_ns;
            cgroup_reading_set(&image->cgroup, former->cgroup);
            lineage_follow_exec(image->lineage, former->lineage);
        }
        start_task(processes, image, record, record->name);
    }
    processes_unref(processes, former);
}

bool mapping_is_anonymous(const char *name)
{
    static const char *const prefixes[] = {"//anon",    "[anon",          "[heap]", "[stack",
                                           "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (text_after(name, prefixes[i]))
            return true;
    return name[0] == '\0' || strstr(name, "/libhugetlbfs.tmp.");
}

/*
 * A JIT may map its code twice, to write and to run, from a file that has no other purpose. That
 * takes a shared mapping, where programs and libraries are mapped privately.
 */
static bool has_no_file(const SidebandRecord *record)
{
    const char *name = record->name;
    return mapping_is_anonymous(name) ||
           (record->is_shared &&
            (text_after(name, "/memfd:") || text_after(name, "/dev/shm/") ||
             path_length_undeleted(name) < strlen(name)) &&
            !jit_dump_pid(name));
}

static File *get_mapped_file(Processes *processes, const SidebandRecord *record)
{
    Files *files = &processes->files;
    if (record->name[0] == '/')
        return files_get_mapped(files, &record->file, record->name, record->time_ns);

    /* Only a 64-bit process has the vdso that we have. */
    if (!text_equal(record->name, MODULE_VDSO) || record->start <= UINT32_MAX)
        return NULL;
    if (!processes->vdso)
        processes->vdso = files_add(files, FILE_VDSO, MODULE_VDSO, record->time_ns);
    return file_ref(processes->vdso);
}

void processes_map(Processes *processes, Maps **maps, const SidebandRecord *record)
{
    Files *files = &processes->files;
    Mapping mapping = {.start = record->start,
                       .end = record->end,
                       .file_offset = record->file_offset,
                       .since_ns = record->time_ns};
    if (has_no_file(record)) {
        mapping.shared_inode = record->is_shared ? (uint32_t)record->file.inode ?: 1 : 0;
        mapping.mapped_by = record->pid;
        /* Shared memory stays the same when its protection changes. */
        const Mapping *before = maps_find(*maps, record->start);
        if (before && mapping.shared_inode && before->shared_inode == mapping.shared_inode)
            mapping.mapped_by = before->mapped_by;
        maps_insert(maps, files, &mapping);
        return;
    }

    mapping.file = get_mapped_file(processes, record);
    if (!mapping.file) {
        maps_remove(maps, files, record->start, record->end);
        return;
    }
    if (mapping.file->kind == FILE_VDSO)
        mapping.file_offset = 0;
    maps_insert(maps, files, &mapping);
    if (files_may_open_early(files))
        files_want(
            files, mapping.file,
            (MappingRef){record->pid, record->tid, record->start, record->end, record->time_ns});
    files_unref(files, mapping.file);
}

static void apply_kernel_code(Processes *processes, const SidebandRecord *record)
{
    Files *files = &processes->files;
    File *file =
        record->name ? files_add(files, FILE_KERNEL_CODE, record->name, record->time_ns) : NULL;
    if (file)
        maps_insert(&processes->kernel_code, files,
                    &(Mapping){.start = record->start,
                               .end = record->end,
                               .since_ns = record->time_ns,
                               .file = file});
    else
        maps_remove(&processes->kernel_code, files, record->start, record->end);
    files_unref(files, file);
}

/*
 * At an exec that changes a process's rights, the kernel detaches its events and writes an exit
 * record, before the program is mapped.
 */
static void note_if_detached(Processes *processes, const ProcessImage *image)
{
    if (!image->awaits_exe || !processes_is_current(processes, image))
        return;
    if (processes->detached.count++ == 0)
        memcpy(processes->detached.first_name, image->name, sizeof(processes->detached.first_name));
}

/* A recording of whole CPUs gets that exit record too, and then sees the program being mapped. */
static void undo_exit(ProcessImage *image)
{
    Task *task = map_get(&image->tasks, (uint32_t)image->pid);
    if (!task || task->ended_ns == 0)
        return;
    task->ended_ns = image->ended_ns = 0;
    image->live_tasks++;
}

/* Text is moved as it is, or else rounded out to huge pages. */
static bool may_be_moved_text(const Mapping *text, const SidebandRecord *record)
{
    bool is_huge = (record->start | record->end) % HUGE_PAGE_BYTES == 0;
    uint64_t slack = is_huge ? HUGE_PAGE_BYTES - 1 : 0;
    return text->start <= record->start + slack && record->end <= text->end + slack;
}

/*
 * Anonymous code over a file's text is that text moved to huge pages, or else other code where the
 * file was unmapped, of which there is no record. Only a packed program unmaps itself, and what it
 * unpacks outgrows its text. So a program keeps its text where that may have been moved. A library
 * loses it, until a scan of /proc finds the rest of the library still around it.
 */
static void map_in_image(Processes *processes, ProcessImage *image, const SidebandRecord *record)
{
    const Mapping *under =
        has_no_file(record) ? maps_find_file(image->maps, record->start, record->end) : NULL;
    bool may_be_moved = under && may_be_moved_text(under, record);
    if (may_be_moved && image->exe && text_equal(under->file->name, image->exe))
        return;
    if (may_be_moved && !image->checked_moved_text) {
        image->checked_moved_text = true;
        image->synced_ns = 0;
    }

    processes_map(processes, &image->maps, record);
    if (jit_dump_pid(record->name) && image->jit_dumps++ < JIT_DUMPS_MAX)
        files_unref(&processes->files, TAKE(image->jit));
}

static void apply_to_image(Processes *processes, const SidebandRecord *record)
{
    ProcessImage *image = processes_get(processes, record->pid);
    if (!image)
        return;
    if (record->kind == SIDEBAND_MMAP) {
        map_in_image(processes, image, record);
        if (record->file.inode != 0 && TAKE(image->awaits_exe)) {
            image_set_exe(image, record->name, path_length_undeleted(record->name));
            undo_exit(image);
        }
        return;
    }

    Task *task = processes_get_task(processes, image, record->tid);
    if (task && record->kind == SIDEBAND_COMM)
        image_rename_task(image, task, record->name, record->time_ns);
    if (record->kind == SIDEBAND_EXIT && record->tid == record->pid)
        note_if_detached(processes, image);
    if (task && record->kind == SIDEBAND_EXIT)
        processes_end_task(processes, image, task, record->time_ns);
}

void processes_apply(Processes *processes, const SidebandRecord *record)
{
    if (record->kind == SIDEBAND_KSYMBOL)
        apply_kernel_code(processes, record);
    else if (record->pid <= 0)
        return; /* all tasks of other pid namespaces show as 0 */
    else if (record->kind == SIDEBAND_FORK)
        apply_fork(processes, record);
    else if (record->kind == SIDEBAND_EXEC)
        apply_exec(processes, record);
    else if (record->kind == SIDEBAND_MMAP || record->kind == SIDEBAND_COMM ||
             record->kind == SIDEBAND_EXIT)
        apply_to_image(processes, record);
}

/* kallsyms knows the BPF programs whose records were lost, if it is read after them. */
static void renew_stale_kernel(Processes *processes)
{
    const File *kernel = processes->kernel;
    if (kernel && kernel->seen_ns < processes->stale_ns &&
        kernel->seen_ns + KERNEL_MIN_AGE_NS <= processes->files.now_ns)
        processes_renew_kernel(processes);
}

void processes_mark_stale(Processes *processes, uint64_t time_ns)
{
    processes->stale_ns = time_ns;
    maps_unref(TAKE(processes->kernel_code), &processes->files);
    renew_stale_kernel(processes);
}

static bool is_long_gone(const Processes *processes, uint64_t ended_ns)
{
    return ended_ns != 0 && ended_ns + GRACE_NS <= processes->files.now_ns;
}

void processes_sweep(Processes *processes)
{
    renew_stale_kernel(processes);
    MAP_FOREACH (ProcessImage, image, &processes->images) {
        if (is_long_gone(processes, image->ended_ns)) {
            processes_unref(processes, map_remove(&processes->images, (uint32_t)image->pid));
        } else if (image->live_tasks < image->tasks.entries.count && image->references == 1) {
            /* Another reference is a waiting sample, which may be of one of these tasks. */
            MAP_FOREACH (Task, task, &image->tasks)
                if (is_long_gone(processes, task->ended_ns))
                    free_task(processes, image, task);
        }
    }
}

void processes_renew_kernel(Processes *processes)
{
    Files *files = &processes->files;
    files_unref(files, processes->kernel);
    processes->kernel = files_add(files, FILE_KERNEL, MODULE_KERNEL, files->now_ns);
}
