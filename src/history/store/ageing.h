/*
 * What to coarsen or erase next. As for snapshots, a part's age is the time that the later ones
 * cover, so neither a jump of the clock nor a month switched off erases anything.
 */
#pragma once

#include "history/store/inventory.h"

typedef enum AgeingAction {
    AGEING_NOTHING,
    AGEING_COARSEN, /* the oldest part of `level` */
    AGEING_EXPIRE,  /* erase the oldest parts that cover at most `expired_ns` */
    AGEING_DELETE,  /* the whole file */
} AgeingAction;

typedef struct AgeingTask {
    AgeingAction action;
    InventoryEntry *entry;
    unsigned level;
    uint64_t expired_ns;
} AgeingTask;

AgeingTask ageing_for_time(const Inventory *inventory, uint64_t keep_ns);

/* `is_shrinking` says that the last task was for size too, and makes it free a little more. */
AgeingTask ageing_for_size(const Inventory *inventory, uint64_t max_bytes, bool is_shrinking);

/* How many whole stacks a step of that level may keep. */
size_t ageing_stacks_max(const Inventory *inventory, uint64_t max_bytes, unsigned level);
