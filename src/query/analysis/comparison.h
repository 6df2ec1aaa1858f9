/*
 * The samples of two sides, by function and by call path, or else by group. A function is a name in
 * a module, whatever its build. A path is a node in the tree of calls, from a root down, and knows
 * names alone.
 *
 * A script's function has its file for a module, and the file's last part counts as part of its
 * name. So it can move only to a file of the same name, as from one release's folder to the next.
 *
 * The path of a wait ends at the function whose own time it is.
 *
 * A module may be renamed between the sides, and a function may move. Functions of one name in
 * different modules are therefore compared as one in two cases: if one module has the name only
 * before and another only after, and if both sides have the name but no module has it on both.
 *
 * A thinned stack may have held any function or path. Whatever is not exact for that reason changes
 * only if it would also with all the thinned weight added to its lower side.
 */
#pragma once

#include "query/analysis/group.h"
#include "query/analysis/rate.h"

/* About 65 MB. Beyond it, a new path counts towards its longest known prefix. */
enum { CALL_PATHS_MAX = 250000 };

#define NO_PARENT UINT32_MAX

typedef struct CodeSums {
    RateSums own[SIDES], cumulative[SIDES];
} CodeSums;

typedef struct ComparedFunction {
    CodeSums sums;
    uint64_t last_entry; /* so that recursion counts once */
    StringId name;       /* of a key, in `name_texts` */
} ComparedFunction;

typedef struct CallPath {
    uint32_t parent; /* it comes before its children */
    uint32_t key;    /* the first that had its name */
    CodeSums sums;
} CallPath;

typedef struct Comparison {
    Grouping by; /* see comparison_group_by() */
    Lacks lacks; /* without stacks only own time is judged, and without samples nothing is noise */
    CodeIndex code;
    Groups groups;
    VEC(ComparedFunction) group_sums; /* beside them; only code has a cumulative sum of its own */
    U32Vec key_groups;                /* beside `code.keys`, under BY_MODULE and BY_LINE */
    VEC(ComparedFunction) functions;  /* beside `code.keys` */
    VEC(ComparedFunction) names;      /* by name alone, over all modules */
    Strings name_texts;               /* its ids are the positions in `names` */
    VEC(CallPath) paths;
    Index path_index;
    RateSums total[SIDES];
    double thinned[SIDES];        /* the weight of the stacks that lack frames */
    double stalled_shares[SIDES]; /* of the time that was sampled */
    Batches batches[SIDES];
    uint64_t entries; /* how many were added */
    U32Vec keys;      /* of the stack that is being added */
} Comparison;

#define COMPARISON_EMPTY ((Comparison){.code.granularity = GRANULARITY_NAME})

void comparison_deinit(Comparison *comparison);

/* Chooses the rows, before any profile is added. */
void comparison_group_by(Comparison *comparison, Grouping by);

/* Adds a profile of one event to a side's open batch. Returns 0 or -ENOMEM. */
int comparison_add(Comparison *comparison, Side side, const Profile *profile);

typedef struct Verdict {
    uint32_t index; /* a path, a group, or the first of a function's keys in `Verdicts.keys` */
    uint32_t key_count;
    Change own, cumulative;
} Verdict;

typedef VEC(Verdict) VerdictList;

typedef struct Verdicts {
    NoiseModel model;
    Change total;
    VerdictList functions; /* or groups: real own changes, then cumulative ones, then noise */
    VerdictList paths;     /* those with a real change that their callees do not explain */
    U32Vec keys;           /* of each function, those of the side after come first */
} Verdicts;

void verdicts_deinit(Verdicts *verdicts);

/* Within each kind, rises come before falls, and the largest first. Returns 0 or -ENOMEM. */
int comparison_judge(const Comparison *comparison, Verdicts *verdicts);

/* One of the `key_count` keys that a function's verdict is about. All have one name. */
const CodeKey *verdict_key(const Comparison *comparison, const Verdicts *verdicts,
                           const Verdict *verdict, size_t position);

static inline bool verdict_is_real(const Verdict *verdict)
{
    return verdict->own.real || verdict->cumulative.real;
}
