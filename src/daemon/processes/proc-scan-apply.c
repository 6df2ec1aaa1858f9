#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "daemon/processes/proc-scan.h"

/* /proc gives a start in clock ticks, and by another clock than the records. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

/* Reads a number and the one character after it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

/* `START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH` */
static bool parse_mapping(char *line, SidebandRecord *record)
{
    record->start = take_number(&line, 16);
    record->end = take_number(&line, 16);
    line += strcspn(line, " ");
    record->file_offset = take_number(&line, 16);
    record->file.major = (uint32_t)take_number(&line, 16);
    record->file.minor = (uint32_t)take_number(&line, 16);
    record->file.inode = take_number(&line, 10);
    record->name = line + strspn(line, " ");
    return record->start < record->end;
}

static void renew_maps(Processes *processes, Program *program, ScannedProcess *seen)
{
    Maps *maps = NULL;
    SidebandRecord record = {
        .kind = SIDEBAND_MMAP, .time_ns = seen->read_ns, .pid = seen->pid, .tid = seen->live_tid};
    char *rest = seen->maps.data;
    for (char *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &record))
            processes_map(processes, &maps, &record);

    for (uint32_t i = 0; program->maps && i < program->maps->count; i++)
        if (program->maps->mappings[i].since_ns >= seen->read_ns)
            maps_insert(&maps, &processes->files, &program->maps->mappings[i]);
    maps_unref(program->maps, &processes->files);
    program->maps = maps;
}

static void renew_tasks(Processes *processes, Program *program, const ScannedProcess *seen)
{
    VEC_FOREACH (seen_task, &seen->tasks) {
        Task *task = processes_get_task(processes, program, seen_task->tid);
        if (!task)
            continue;
        task->born_ns = MAX(task->born_ns, seen->read_ns);
        if (task->named_ns < seen->read_ns)
            program_rename_task(program, task, seen_task->name, seen->read_ns);
    }
    MAP_FOREACH (Task, task, &program->tasks)
        if (task->born_ns < seen->read_ns || task->ended_ns != 0)
            processes_end_task(processes, program, task, processes->files.now_ns);
}

/* Once a program has ended, its files may be overwritten and mapped again, ahead of the scan. */
static void part_from_later_files(Processes *processes, Maps *maps)
{
    for (uint32_t i = 0; maps && i < maps->count; i++) {
        Mapping *mapping = &maps->mappings[i];
        if (mapping->file && mapping->file->kind == FILE_MAPPED &&
            mapping->file->seen_ns > mapping->since_ns)
            files_set_apart(&processes->files, &mapping->file, mapping->since_ns);
    }
}

/* Whether the records that were lost leave `program` as the one that the scan saw. */
static bool is_same_program(const Program *program, const ScannedProcess *seen)
{
    if (program->ended_ns != 0 && program->ended_ns < seen->read_ns)
        return false;
    if (program->started_ns != 0 && program->started_ns + START_TOLERANCE_NS < seen->started_ns)
        return false;
    return !program->exe || !seen->exe || text_equal(program->exe, seen->exe);
}

static void apply_process(Processes *processes, ScannedProcess *seen)
{
    Program *program = processes_find(processes, seen->pid);
    if (program && (program->born_ns >= seen->read_ns ||
                    (processes_trusts(processes, program) && program->ended_ns == 0)))
        return;
    if (!program || !is_same_program(program, seen))
        program = processes_start(processes, seen->pid, 0);
    if (!program)
        return;

    if (!program->exe) {
        program->fixed_from_ns = processes->stale_ns;
        program->started_ns = seen->started_ns;
        program->parent_pid = seen->parent_pid;
        if (text_equal(program->name, NAME_UNKNOWN))
            memcpy(program->name, seen->name, sizeof(program->name));
        program->revision++;
    }
    program->trusted_ns = seen->read_ns;
    program->awaits_exe = false;
    program_learn_text(program, &program->exe, seen->exe);
    program_learn_text(program, &program->cgroup, seen->cgroup);
    program->cgroup_id = 0;
    renew_maps(processes, program, seen);
    renew_tasks(processes, program, seen);
    if (program->live_tasks == 0)
        part_from_later_files(processes, program->maps);
}

void proc_scan_apply(ProcScan *scan, Processes *processes)
{
    VEC_FOREACH (seen, &scan->processes)
        apply_process(processes, seen);

    MAP_FOREACH (Program, program, &processes->programs) {
        bool missing = program->born_ns < scan->start_ns && program->trusted_ns < scan->start_ns;
        if (missing && program->ended_ns == 0 && !processes_trusts(processes, program))
            program->ended_ns = processes->files.now_ns;
    }
}
