/* What a table's rows stand for, and the rows of the groupings that are not of code. */
#pragma once

#include "common/profile/cgroup-name.h"
#include "query/analysis/stack-tree.h"

typedef enum Grouping {
    BY_SYMBOL,
    BY_MODULE,
    BY_PROCESS,
    BY_THREAD,
    BY_LINE,
    BY_CGROUP,
    BY_CPU,
    BY_HOST,
    BY_PROGRAM,
    BY_USER,
    BY_PARENT, /* the nearest ancestor that is not named like a shell */
    BY_WAIT,   /* its kind, and what it was on */
    BY_STACK,
} Grouping;

#define GROUPING_NAMES                                                                             \
    "symbol, module, line, stack, program, process, thread, user, parent, cgroup, cpu, host or wait"

/* Reads `symbol`, `module` and so on. Returns 0 or -EINVAL. */
int grouping_parse(const char *text, Grouping *out);
const char *grouping_name(Grouping by);

static inline bool grouping_is_of_code(Grouping by)
{
    return by == BY_SYMBOL || by == BY_MODULE || by == BY_LINE;
}

/* Whether a row adds up processes, on all hosts, by a name that they share. */
static inline bool grouping_counts_processes(Grouping by)
{
    return by == BY_PROGRAM || by == BY_USER || by == BY_PARENT;
}

/*
 * Whether the history's sums hold all that a grouping needs. Of waits they lack the function that
 * waited, what it waited on, and which of the merged processes were idle.
 */
static inline bool grouping_is_summed(Grouping by, SampleKind kind)
{
    return kind == SAMPLE_ON_CPU && (by == BY_SYMBOL || by == BY_MODULE || by == BY_CGROUP ||
                                     by == BY_HOST || grouping_counts_processes(by));
}

/*
 * The fields that a grouping does not use are 0. Where a step has merged them, `pid` or `tid` is
 * PID_MERGED. The strings are those of a CodeIndex.
 */
typedef struct Group {
    uint64_t started_ns;
    StringId host, thread_name, cgroup, on;
    StringId name; /* of the program, the user, the parent or a function */
    uint32_t pid, tid;
    int32_t cpu;
    uint32_t wait;             /* a WaitKind */
    uint32_t stack, own_stack; /* nodes: the whole stack, and the part up to its own function */
    StringId module, file; /* these and `line` are of code in any build, which `diff` compares */
    uint32_t line;
} Group;

/* All zeros is an empty set. */
typedef struct Groups {
    VEC(Group) list;
    Index index;
    bool many_hosts;
    CgroupNames cgroup_names;
    StackTree stacks;
    U32Vec keys; /* of the stack that is being added */
} Groups;

void groups_deinit(Groups *groups);

/* These return a position or -ENOMEM. The entry is of the index's current profile. */
int groups_add(Groups *groups, const Group *group);
int groups_add_entry(Groups *groups, Grouping by, CodeIndex *code, const ProfileEntry *entry);

/* For the position of a key, under BY_MODULE or BY_LINE. A module is its file's name, and a line
 * its file's and number. */
int groups_add_code(Groups *groups, Grouping by, CodeIndex *code, uint32_t position);
int groups_add_cpu(Groups *groups, CodeIndex *code, const CpuCount *cpu);

/* A CPU has no weight, so its samples get the mean period, and its losses the missed weight. */
Count group_count_cpu(const Profile *profile, const CpuCount *cpu, Count total);

/* An order that does not depend on which came first. */
int group_compare(const Groups *groups, const CodeIndex *code, const Group *a, const Group *b);

/* The name of a process's user, or else the number, or else no text. Returns it or -ENOMEM. */
int group_name_user(CodeIndex *code, const Process *process);
