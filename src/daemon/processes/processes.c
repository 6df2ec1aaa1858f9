#include "daemon/processes/processes.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"

/* A task can be sampled after its exit record, and those samples may then wait to be unwound. */
#define GRACE_NS (2500 * NS_PER_MS)

/* Each version of the kernel costs a reading of kallsyms, and every round may lose records. */
#define KERNEL_MIN_AGE_NS (2 * NS_PER_S)

/* With its texts and the index of its tasks. */
#define PROGRAM_BYTES (sizeof(Program) + 512)

static void free_task(Processes *processes, Program *program, Task *task)
{
    map_remove(&program->tasks, (uint32_t)task->tid);
    program->live_tasks -= task->ended_ns == 0;
    processes->bytes -= sizeof(*task);
    free(task);
}

void processes_unref(Processes *processes, Program *program)
{
    if (!program || --program->references > 0)
        return;
    MAP_FOREACH (Task, task, &program->tasks)
        free_task(processes, program, task);
    map_deinit(&program->tasks);
    maps_unref(program->maps, &processes->files);
    files_unref(&processes->files, program->jit);
    processes->bytes -= PROGRAM_BYTES;
    free(program->exe);
    free(program->cgroup);
    free(program);
}

void processes_deinit(Processes *processes)
{
    MAP_FOREACH (Program, program, &processes->programs)
        processes_unref(processes, program);
    map_deinit(&processes->programs);
    maps_unref(processes->kernel_code, &processes->files);
    files_deinit(&processes->files);
}

size_t processes_bytes(const Processes *processes)
{
    return processes->bytes + processes->files.bytes;
}

void program_set_text(Program *program, char **field, const char *text, size_t length)
{
    if (text && *field && strncmp(*field, text, length) == 0 && (*field)[length] == '\0')
        return;
    free(*field);
    *field = text ? strndup(text, length) : NULL;
    program->revision++;
}

void program_rename_task(Program *program, Task *task, const char *name, uint64_t time_ns)
{
    task->named_ns = time_ns;
    if (text_equal(task->name, name))
        return;
    snprintf(task->name, sizeof(task->name), "%s", name);
    task->revision++;
    if (task->tid == program->pid) {
        memcpy(program->name, task->name, sizeof(program->name));
        program->revision++;
    }
}

void program_learn_text(Program *program, char **field, const char *text)
{
    if (text)
        program_set_text(program, field, text, strlen(text));
}

Program *processes_start(Processes *processes, pid_t pid, uint64_t time_ns)
{
    Program *former = map_remove(&processes->programs, (uint32_t)pid);
    if (former && former->ended_ns == 0)
        former->ended_ns = time_ns;
    processes_unref(processes, former);

    AUTO_FREE Program *program = malloc(sizeof(*program));
    if (!program || map_put(&processes->programs, (uint32_t)pid, program) < 0)
        return NULL;
    *program = (Program){
        .id = ++processes->last_id,
        .references = 1,
        .pid = pid,
        .name = NAME_UNKNOWN,
        .revision = 1,
        .born_ns = time_ns,
        .started_ns = time_ns ? time_ns + processes->epoch_ns : 0,
    };
    processes->bytes += PROGRAM_BYTES;
    return TAKE(program);
}

Program *processes_get(Processes *processes, pid_t pid)
{
    Program *program = processes_find(processes, pid);
    if (program)
        return program;
    program = processes_start(processes, pid, 0);
    if (program && pid <= 0)
        snprintf(program->name, sizeof(program->name), "%s", pid == 0 ? "swapper" : "[exiting]");
    return program;
}

Task *processes_get_task(Processes *processes, Program *program, pid_t tid)
{
    Task *known = map_get(&program->tasks, (uint32_t)tid);
    if (known)
        return known;

    AUTO_FREE Task *task = malloc(sizeof(*task));
    if (!task || map_put(&program->tasks, (uint32_t)tid, task) < 0)
        return NULL;
    *task = (Task){.id = ++processes->last_id, .tid = tid, .revision = 1};
    memcpy(task->name, program->name, sizeof(task->name));
    program->live_tasks++;
    processes->bytes += sizeof(*task);
    return TAKE(task);
}

void processes_end_task(Processes *processes, Program *program, Task *task, uint64_t time_ns)
{
    if (task->ended_ns == 0) {
        task->ended_ns = MAX(time_ns, 1U);
        program->live_tasks--;
    }
    /* A stale image may have threads whose records were lost. */
    if (program->live_tasks == 0 && program->ended_ns == 0 && processes_trusts(processes, program))
        program->ended_ns = task->ended_ns;
}

static void start_task(Processes *processes, Program *program, const SidebandRecord *record,
                       const char *name)
{
    Task *former = map_get(&program->tasks, (uint32_t)record->tid);
    if (former)
        free_task(processes, program, former);
    Task *task = processes_get_task(processes, program, record->tid);
    if (task) {
        task->born_ns = record->time_ns;
        program_rename_task(program, task, name, record->time_ns);
    }
}

static void inherit(Program *heir, const Program *from)
{
    heir->cgroup_id = from->cgroup_id;
    program_learn_text(heir, &heir->cgroup, from->cgroup);
}

static void apply_fork(Processes *processes, const SidebandRecord *record)
{
    Program *parent = processes_get(processes, record->parent_pid);
    if (!parent) {
        processes_start(processes, record->pid, record->time_ns);
        return;
    }
    char name[TASK_NAME_BYTES];
    const Task *forker = map_get(&parent->tasks, (uint32_t)record->parent_tid);
    memcpy(name, forker ? forker->name : parent->name, sizeof(name));

    Program *program = parent;
    if (record->pid != record->parent_pid) {
        program = processes_start(processes, record->pid, record->time_ns);
        if (!program)
            return;
        program->parent_pid = parent->pid;
        program->trusted_ns = parent->trusted_ns;
        program->maps = maps_ref(parent->maps);
        inherit(program, parent);
        program_learn_text(program, &program->exe, parent->exe);
    }
    start_task(processes, program, record, name);
}

static void apply_exec(Processes *processes, const SidebandRecord *record)
{
    Program *former = processes_find(processes, record->pid);
    if (former)
        former->references++;
    Program *program = processes_start(processes, record->pid, record->time_ns);
    if (program) {
        program->trusted_ns = record->time_ns;
        program->awaits_exe = true;
        if (former) {
            program->parent_pid = former->parent_pid;
            inherit(program, former);
        }
        start_task(processes, program, record, record->name);
    }
    processes_unref(processes, former);
}

static bool is_fileless(const char *name)
{
    static const char *const prefixes[] = {"//anon",    "[anon",          "[heap]", "[stack",
                                           "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (text_after(name, prefixes[i]))
            return true;
    return name[0] == '\0';
}

static File *see_file(Processes *processes, const SidebandRecord *record)
{
    Files *files = &processes->files;
    if (record->name[0] == '/')
        return files_see_mapped(files, &record->file, record->name, record->time_ns);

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
    Mapping mapping = {record->start, record->end, record->file_offset, record->time_ns, NULL};
    if (is_fileless(record->name)) {
        maps_insert(maps, files, &mapping);
        return;
    }

    mapping.file = see_file(processes, record);
    if (!mapping.file) {
        maps_remove(maps, files, record->start, record->end);
        return;
    }
    if (mapping.file->kind == FILE_VDSO)
        mapping.file_offset = 0;
    maps_insert(maps, files, &mapping);
    if (files->open_count < FILES_OPEN_EARLY)
        files_want(
            files, mapping.file,
            (FileRoute){record->pid, record->tid, record->start, record->end, record->time_ns});
    files_unref(files, mapping.file);
}

static void apply_kernel_code(Processes *processes, const SidebandRecord *record)
{
    Files *files = &processes->files;
    File *file =
        record->name ? files_add(files, FILE_KERNEL_CODE, record->name, record->time_ns) : NULL;
    if (file)
        maps_insert(&processes->kernel_code, files,
                    &(Mapping){record->start, record->end, 0, record->time_ns, file});
    else
        maps_remove(&processes->kernel_code, files, record->start, record->end);
    files_unref(files, file);
}

static void apply_to_program(Processes *processes, const SidebandRecord *record)
{
    Program *program = processes_get(processes, record->pid);
    if (!program)
        return;
    if (record->kind == SIDEBAND_MMAP) {
        processes_map(processes, &program->maps, record);
        if (record->file.inode != 0 && TAKE(program->awaits_exe))
            program_set_text(program, &program->exe, record->name,
                             path_length_undeleted(record->name));
        return;
    }

    Task *task = processes_get_task(processes, program, record->tid);
    if (task && record->kind == SIDEBAND_COMM)
        program_rename_task(program, task, record->name, record->time_ns);
    if (task && record->kind == SIDEBAND_EXIT)
        processes_end_task(processes, program, task, record->time_ns);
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
        apply_to_program(processes, record);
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
    MAP_FOREACH (Program, program, &processes->programs) {
        if (is_long_gone(processes, program->ended_ns)) {
            processes_unref(processes, map_remove(&processes->programs, (uint32_t)program->pid));
        } else if (program->live_tasks < program->tasks.entries.count && program->references == 1) {
            /* Another reference is a waiting sample, which may be of one of these tasks. */
            MAP_FOREACH (Task, task, &program->tasks)
                if (is_long_gone(processes, task->ended_ns))
                    free_task(processes, program, task);
        }
    }
}

void processes_renew_kernel(Processes *processes)
{
    Files *files = &processes->files;
    files_unref(files, processes->kernel);
    processes->kernel = files_add(files, FILE_KERNEL, MODULE_KERNEL, files->now_ns);
}
