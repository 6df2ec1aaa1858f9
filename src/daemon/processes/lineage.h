/*
 * Whose a process image is, who started it, and with which arguments.
 *
 * A window writes this down some seconds after the sample, when the process and its parent may be
 * long gone. So it is kept apart from the process table, and counted by reference. It holds what
 * the parents were at the fork, and no link to their own lineage, so no chain of them grows.
 */
#pragma once

#include "daemon/processes/cgroups.h"

/* A process as its children remember it. A fork shares its parent's while their names agree. */
typedef struct Program {
    unsigned references;
    pid_t pid;
    uint64_t image_id;
    CgroupReading *cgroup; /* only if it was read for that very image, for a filter; or NULL */
    uint32_t revision;     /* rises with each try to read it */
    const char *exe;       /* NULL if not known */
    char name[];
} Program;

/* Returns NULL without memory. */
Program *program_new(pid_t pid, uint64_t image_id, const char *name, const char *exe);

/* Makes `*holder` a reference to `program`, and drops the one that it was. Either may be NULL. */
void program_set(Program **holder, Program *program);

typedef struct ImageLineage ImageLineage;
struct ImageLineage {
    unsigned references;
    size_t *table_bytes; /* where its memory is counted */
    uint32_t revision;   /* rises when the user, the parents or the arguments change */

    uint32_t uid_plus_one; /* the effective user; 0 if not known */
    bool has_our_root;     /* so our /etc/passwd is its own */
    uint64_t read_ns;      /* when these were seen; monotonic */

    pid_t parent_pid;
    Program *parent;   /* or NULL */
    Program *ancestor; /* if the parent is named like a shell, the nearest that is not; or NULL */

    char *arguments; /* each ends in a NUL, unless it was cut; NULL if not known */
    size_t argument_bytes;

    /* For lineage-tracker.h. */
    ImageLineage *before_exec; /* of the image that this one replaced, if its user is not known */
    uint64_t next_read_ns;
    bool is_being_read;
};

/* Returns NULL without memory. `table_bytes` must outlive it. */
ImageLineage *lineage_new(size_t *table_bytes);
void lineage_unref(ImageLineage *lineage);

static inline ImageLineage *lineage_ref(ImageLineage *lineage)
{
    lineage->references++;
    return lineage;
}

/* `parents` is the lineage of the process whose program is `parent`. */
void lineage_set_parent(ImageLineage *lineage, pid_t parent_pid, Program *parent,
                        const ImageLineage *parents);

/* Whether the parent is not known, or is a shell whose starter is not. */
bool lineage_lacks_parents(const ImageLineage *lineage);

/* An exec keeps the parents. It may change the user, so that is left to be seen. */
void lineage_follow_exec(ImageLineage *lineage, ImageLineage *former);

/* Ignores what is older than that which it has. */
void lineage_set_user(ImageLineage *lineage, uid_t uid, bool has_our_root, uint64_t time_ns);

/* Copies them. Without memory, they are not known. */
void lineage_set_arguments(ImageLineage *lineage, const char *arguments, size_t size);
