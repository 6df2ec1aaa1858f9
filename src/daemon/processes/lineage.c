#include "daemon/processes/lineage.h"

#include "common/base/shell.h"
#include "common/base/text.h"

/* With a Program, of which there is about one for each process. */
#define LINEAGE_BYTES (sizeof(ImageLineage) + 128)

Program *program_new(pid_t pid, uint64_t image_id, const char *name, const char *exe)
{
    size_t name_bytes = strlen(name) + 1, exe_bytes = exe ? strlen(exe) + 1 : 0;
    Program *program = malloc(sizeof(*program) + name_bytes + exe_bytes);
    if (!program)
        return NULL;
    *program = (Program){.references = 1, .pid = pid, .image_id = image_id};
    memcpy(program->name, name, name_bytes);
    if (exe)
        program->exe = memcpy(program->name + name_bytes, exe, exe_bytes);
    return program;
}

void program_set(Program **holder, Program *program)
{
    Program *former = *holder;
    *holder = program;
    if (program)
        program->references++;
    if (former && --former->references == 0) {
        cgroup_reading_set(&former->cgroup, NULL);
        free(former);
    }
}

ImageLineage *lineage_new(size_t *table_bytes)
{
    ImageLineage *lineage = malloc(sizeof(*lineage));
    if (!lineage)
        return NULL;
    *lineage = (ImageLineage){.references = 1, .table_bytes = table_bytes};
    *table_bytes += LINEAGE_BYTES;
    return lineage;
}

void lineage_unref(ImageLineage *lineage)
{
    while (lineage && --lineage->references == 0) {
        ImageLineage *before_exec = lineage->before_exec;
        *lineage->table_bytes -= LINEAGE_BYTES + lineage->argument_bytes;
        program_set(&lineage->parent, NULL);
        program_set(&lineage->ancestor, NULL);
        free(lineage->arguments);
        free(lineage);
        lineage = before_exec;
    }
}

void lineage_set_parent(ImageLineage *lineage, pid_t parent_pid, Program *parent,
                        const ImageLineage *parents)
{
    Program *ancestor = NULL;
    if (parent && name_is_of_shell(parent->name) && !lineage_lacks_parents(parents))
        ancestor = parents->ancestor ?: parents->parent;
    if (parent_pid == lineage->parent_pid && parent == lineage->parent &&
        ancestor == lineage->ancestor)
        return;
    lineage->parent_pid = parent_pid;
    program_set(&lineage->parent, parent);
    program_set(&lineage->ancestor, ancestor);
    lineage->revision++;
}

bool lineage_lacks_parents(const ImageLineage *lineage)
{
    return !lineage->ancestor && (!lineage->parent || name_is_of_shell(lineage->parent->name));
}

void lineage_follow_exec(ImageLineage *lineage, ImageLineage *former)
{
    lineage->parent_pid = former->parent_pid;
    program_set(&lineage->parent, former->parent);
    program_set(&lineage->ancestor, former->ancestor);
    lineage->revision++;
    lineage_unref(TAKE(former->before_exec));
    if (former->uid_plus_one == 0)
        lineage->before_exec = lineage_ref(former);
}

void lineage_set_user(ImageLineage *lineage, uid_t uid, bool has_our_root, uint64_t time_ns)
{
    if (time_ns < lineage->read_ns)
        return;
    lineage->revision += lineage->uid_plus_one != uid + 1 || lineage->has_our_root != has_our_root;
    lineage->uid_plus_one = uid + 1;
    lineage->has_our_root = has_our_root;
    lineage->read_ns = time_ns;
}

void lineage_set_arguments(ImageLineage *lineage, const char *arguments, size_t size)
{
    if (size == lineage->argument_bytes &&
        (size == 0 || memcmp(arguments, lineage->arguments, size) == 0))
        return;
    free(lineage->arguments);
    *lineage->table_bytes -= lineage->argument_bytes;
    char *copy = size > 0 ? malloc(size) : NULL;
    lineage->arguments = copy ? memcpy(copy, arguments, size) : NULL;
    lineage->argument_bytes = copy ? size : 0;
    *lineage->table_bytes += lineage->argument_bytes;
    lineage->revision++;
}
