/*
 * What a query reads, and which of its samples. An empty list selects everything. The
 * values in one list are alternatives, and a sample must match every list.
 */
#pragma once

#include "common/base/text.h"
#include "common/profile/abridged.h"

/* What a question needs of each sample. The less it is, the quicker the history answers. */
typedef enum Needs {
    NEEDS_STACKS,      /* also lines, threads, pids and seconds */
    NEEDS_CODE,        /* and machine code, which only snapshots hold */
    NEEDS_SUMS,        /* only its host, program, cgroup and functions */
    NEEDS_MODULE_SUMS, /* the same, with modules in place of functions */
    NEEDS_COMMON_SUMS, /* only its host and the commonest functions; see first-rows.h */
} Needs;

typedef struct Selection {
    TextList paths;        /* files, and folders to search to any depth */
    Buffer daemon_folder;  /* empty, unless the daemon's data is read */
    Buffer history_folder; /* may be empty */
    VEC(int) spools;       /* of the daemon's windows that are no snapshots yet */
    Needs needs;
    FunctionList whole_functions; /* those that NEEDS_COMMON_SUMS needs as well */
    bool files_only; /* the verb works on snapshot files, so it has no history and no spools */
    uint64_t since_ns, until_ns; /* since 1970; 0 for no bound */
    TextList events, comms, cgroups, units, hosts, labels, users;
    U32Vec pids;
    SampleKind kind;    /* the one that is asked about, and that the coverage counts */
    uint32_t waits;     /* a bit for each WaitKind; 0 for all */
    bool all_kinds;     /* keeps the other kind of sample too, and processes need have no sample */
    bool without_idle;  /* leaves out idle waits, and the idle loop but for its interrupts */
    bool keep_cpus;     /* keeps the idle loop where the counts by CPU would be lost without it */
    bool one_event;     /* of the selected events, takes only the first that it meets */
    bool whole_files;   /* takes all the time of each file that the span touches */
    bool metadata_only; /* reads only sources, labels, events and CPUs, which is much quicker */
    uint32_t unneeded_kinds; /* with `all_kinds`, a bit for each that the history may leave out */

    bool without_runtime;        /* hides a runtime's own functions; see scripts.h */
    TextList functions;          /* that are asked about; to name a hidden one shows them all */
    Languages without_languages; /* those whose frames are left out; not with sums */
} Selection;

void selection_deinit(Selection *selection);

static inline bool selection_is_of_daemon(const Selection *selection)
{
    return selection->daemon_folder.size > 0;
}

static inline bool selection_sums_suffice(const Selection *selection)
{
    return (selection->needs == NEEDS_SUMS || selection->needs == NEEDS_MODULE_SUMS ||
            selection->needs == NEEDS_COMMON_SUMS) &&
           selection->pids.count == 0;
}

static inline bool selection_chooses_processes(const Selection *selection)
{
    return selection->pids.count > 0 || selection->comms.count > 0 || selection->users.count > 0;
}

/* To ask for idle waits by their kind is to want them. */
static inline bool selection_drops_idle_waits(const Selection *selection)
{
    return selection->without_idle && selection->waits == 0;
}

static inline bool selection_takes_all_programs(const Selection *selection)
{
    return !selection_chooses_processes(selection) && selection->cgroups.count == 0 &&
           selection->units.count == 0;
}

/* False if a path is a pipe. */
bool selection_can_be_read_again(const Selection *selection);

/* Whether a host may be selected, judged by how a file's name spells it. */
bool may_match_host(const Selection *selection, const char *spelling);

/* These compare names. Times play no part. */
bool match_host(const Selection *selection, const char *host);
bool match_source(const Selection *selection, const Profile *profile, uint32_t source);
bool match_event(const Selection *selection, const Profile *profile, const ProfileEvent *event);
bool match_process(const Selection *selection, const Profile *profile, const Process *process);
bool match_cgroup(const Selection *selection, const char *cgroup);
bool match_wait(const Selection *selection, WaitKind wait);
