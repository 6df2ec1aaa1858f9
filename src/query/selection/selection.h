/*
 * What a query reads, and which of its samples. An empty list selects everything. The
 * values in one list are alternatives, and a sample must match every list.
 */
#pragma once

#include "common/base/text.h"
#include "common/profile/abridged.h"
#include "query/selection/function-match.h"

/* What a question needs of each sample. The less it is, the quicker the history answers. */
typedef enum Needs {
    NEEDS_STACKS,      /* also lines, threads, pids and seconds */
    NEEDS_CODE,        /* and machine code, which only snapshots hold */
    NEEDS_SUMS,        /* only its host, program, cgroup and functions */
    NEEDS_MODULE_SUMS, /* the same, with modules in place of functions */
    NEEDS_COMMON_SUMS, /* only its host and the commonest functions; see first-rows.h */
    NEEDS_SLOT_SUMS,   /* only its host, program, cgroup and the smallest slot that holds it */
} Needs;

/* Where the functions that a selection names were met: a bit for each. See named-functions.h. */
typedef struct NamedFunctions {
    uint64_t of_script, of_runtime;
} NamedFunctions;

/* What a verb or an option cannot do without, and another program's profile may lack. */
typedef struct Requirement {
    Lacks lacks;
    const char *asker; /* "--timeline" */
    const char *words; /* for what it lacks, or NULL for those of lack_names */
} Requirement;

/* For what every such profile lacks. */
#define SNAPSHOTS_ONLY(asker, words) ((Requirement){LACKS_SECONDS, asker, words})

enum { REQUIREMENTS_MAX = 8 }; /* more than any verb has */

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
    TextList threads; /* by name */
    TextList focus,
        ignore;       /* a stack must hold one of the first functions, and none of the second */
    TextList modules; /* of a sample's own frame; see own-frame.h */
    U32Vec pids, tids;
    SampleKind kind;    /* the one that is asked about, and that the coverage counts */
    uint32_t waits;     /* a bit for each WaitKind; 0 for all */
    bool all_kinds;     /* keeps the other kind of sample too, and processes need have no sample */
    bool without_idle;  /* leaves out idle waits, and the idle loop but for its interrupts */
    bool keep_cpus;     /* keeps the idle loop where the counts by CPU would be lost without it */
    bool one_event;     /* of the selected events, takes only the first that it meets */
    bool whole_files;   /* takes all the time of each file that the span touches */
    bool metadata_only; /* reads only sources, labels, events and CPUs, which is much quicker */
    uint32_t unneeded_kinds; /* with `all_kinds`, a bit for each that the history may leave out */

    bool without_runtime; /* hides a runtime's own functions; see scripts.h */
    TextList functions;   /* that are asked about; to name a hidden one shows them all */
    TextList patterns;    /* those of `focus`, `ignore` and `functions` that are no exact names */
    NamedFunctions named; /* what is known of them before the reading */
    Languages without_languages; /* those whose frames are left out; not with sums */

    Requirement requirements[REQUIREMENTS_MAX]; /* beyond those of the filters; see foreign.h */
    size_t requirement_count;
    bool event_is_clock; /* `events` is one that counts CPU time, which pprof calls `cpu` */
} Selection;

void selection_deinit(Selection *selection);

static inline bool selection_is_of_daemon(const Selection *selection)
{
    return selection->daemon_folder.size > 0;
}

static inline bool selection_chooses_threads(const Selection *selection)
{
    return selection->tids.count > 0 || selection->threads.count > 0;
}

/* A step has merged each process's threads, so a selection of threads leaves out all its time. */
static inline bool selection_lacks_threads(const Selection *selection, const Source *source)
{
    return source->step_seconds > 0 && selection_chooses_threads(selection);
}

static inline bool selection_chooses_stacks(const Selection *selection)
{
    return selection->focus.count > 0 || selection->ignore.count > 0 ||
           selection->modules.count > 0;
}

/* Whether it takes only some of a process's samples. Such a process is one that it chooses. */
static inline bool selection_splits_processes(const Selection *selection)
{
    return selection_chooses_threads(selection) || selection_chooses_stacks(selection);
}

static inline bool selection_sums_suffice(const Selection *selection)
{
    return (selection->needs == NEEDS_SUMS || selection->needs == NEEDS_MODULE_SUMS ||
            selection->needs == NEEDS_COMMON_SUMS || selection->needs == NEEDS_SLOT_SUMS) &&
           selection->pids.count == 0 && !selection_splits_processes(selection);
}

static inline bool selection_chooses_processes(const Selection *selection)
{
    return selection->pids.count > 0 || selection->comms.count > 0 || selection->users.count > 0 ||
           selection_splits_processes(selection);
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

/* Adds what a user typed to `list`, which is `focus`, `ignore` or `functions`. 0 or -ENOMEM. */
int selection_name_function(Selection *selection, TextList *list, const char *text);

/* A file that lacks it ends the reading with -ENODATA. */
void selection_require(Selection *selection, Requirement requirement);

/* How a text from one of those lists is meant. */
WantedFunction selection_wanted_function(const Selection *selection, const char *text);

/* False if a path is a pipe. */
bool selection_can_be_read_again(const Selection *selection);

/* Whether a host may be selected, judged by how a file's name spells it. */
bool may_match_host(const Selection *selection, const char *spelling);

/* These compare names. Times play no part. */
bool match_host(const Selection *selection, const char *host);
bool match_source(const Selection *selection, const Profile *profile, uint32_t source);
bool match_event(const Selection *selection, const Profile *profile, const ProfileEvent *event);
bool match_process(const Selection *selection, const Profile *profile, const Process *process);
bool match_thread(const Selection *selection, const Profile *profile, const Thread *thread);
bool match_module(const Selection *selection, const Catalog *catalog, const Module *module);
bool match_cgroup(const Selection *selection, const char *cgroup);
bool match_wait(const Selection *selection, WaitKind wait);
