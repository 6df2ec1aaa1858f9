/* Adds up the samples of a quiet and of a busy time, by program and by what each program did. */
#pragma once

#include "query/findings/diagnosis/ownership.h"

typedef enum Phase { PHASE_LOW, PHASE_HIGH } Phase;
enum { PHASES = 2 };

typedef enum ItemKind {
    ITEM_PROGRAM,  /* `detail` is its cgroup */
    ITEM_FUNCTION, /* of a program, for the stacks that hold it; `detail` is a script's file */
    ITEM_LINE,     /* of a function; `name` is the file, and `detail` the number */
    ITEM_CALLER,   /* of a function: the nearest that is owned at least as closely */
    ITEM_TARGET,   /* of a program: what it waited on */
    ITEM_BUILD,    /* of a program; `name` is a module's file name, and `detail` its build ID */
    ITEM_ADDRESS, /* of a function in a module with no build ID; `name` is the module's file name */
    ITEM_PROCESS, /* of a program; `detail` is the pid */
} ItemKind;

typedef struct ItemKey {
    ItemKind kind;
    uint32_t of; /* the position of the item that it belongs to */
    StringId name;
    uint32_t detail;
} ItemKey;

typedef struct Item {
    ItemKey key;
    double seconds[PHASES];
    uint64_t samples;    /* in PHASE_HIGH */
    Ownership ownership; /* of a function */
    double height;       /* of a function: frames from the innermost, weighted by busy seconds */
    size_t last_entry;   /* that counted, so that recursion counts once */
} Item;

/* It starts as all zeros but for the first two members. */
typedef struct Breakdown {
    Strings *strings; /* gets the items' texts */

    /* What this level gives up is left out of both phases, or it would seem to change. */
    BudgetLevel budget_level;

    VEC(Item) items;
    Index index;
    size_t entries;
    double observed[PHASES]; /* seconds */
} Breakdown;

void breakdown_deinit(Breakdown *breakdown);

/* Returns 0 or -ENOMEM. */
int breakdown_add(Breakdown *breakdown, Phase phase, const Profile *profile,
                  const ProfileEntry *entry);

/* In cores, or in waiting threads. */
static inline double breakdown_rate(const Breakdown *breakdown, const Item *item, Phase phase)
{
    return breakdown->observed[phase] > 0 ? item->seconds[phase] / breakdown->observed[phase] : 0;
}
