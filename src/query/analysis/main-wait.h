/* Finds what each row of a table mostly waited for. All zeros has no rows. */
#pragma once

#include "query/analysis/code-index.h"

/* The kind with the most time, and within it the path or address with the most. */
typedef struct MainWait {
    WaitKind kind; /* WAIT_NONE for a row without waits */
    StringId on;   /* or 0 */
    uint64_t kind_weight, on_weight;
} MainWait;

typedef struct TargetWeight {
    uint32_t row;
    WaitKind kind;
    StringId on;
    uint64_t weight;
} TargetWeight;

typedef struct KindWeights {
    uint64_t weights[WAIT_KINDS];
    uint32_t heaviest[WAIT_KINDS]; /* among the targets, plus one */
} KindWeights;

typedef struct MainWaits {
    VEC(KindWeights) rows;
    VEC(TargetWeight) targets;
    Index target_index;
} MainWaits;

void main_waits_deinit(MainWaits *waits);

/* Takes an entry of the index's current profile, if it is a wait. Returns 0 or -ENOMEM. */
int main_waits_add(MainWaits *waits, CodeIndex *code, uint32_t row, const ProfileEntry *entry);

MainWait main_wait_of(const MainWaits *waits, uint32_t row);
