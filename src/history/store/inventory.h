/*
 * What the writer knows of each stretch, so that it finds what is due without opening any. It is
 * kept in the file .inventory, where an entry counts while its stretch is as it was. Most of it can
 * be rebuilt from the stretches, but not the ranks, what has aged out, or the MaintenanceState.
 */
#pragma once

#include "history/store/contents.h"
#include "history/store/layout.h"

typedef enum StretchKind {
    STRETCH_UNREAD, /* it is new to the writer, or something else has changed it */
    STRETCH_SOUND,
    STRETCH_FOREIGN,  /* from a newer release, or not the writer's to change */
    STRETCH_DAMAGED,  /* a file that was set aside */
    STRETCH_AGED_OUT, /* no file: the span of neighbouring stretches that have aged out */
} StretchKind;

/* The windows or steps of one level, and the sums that go when they are coarsened. */
typedef struct LevelSummary {
    uint64_t bytes, recorded_ns;
    uint64_t start_ns; /* of the oldest */
    uint64_t count;
} LevelSummary;

typedef struct StretchSummary {
    uint64_t kind;
    uint64_t state; /* see database_state() */
    uint64_t bytes; /* on the disk */
    Span span;      /* of all the windows that have entered */
    uint64_t rank;  /* see inventory_rank() */
    uint64_t newest_start_ns;
    uint64_t oldest_recorded_ns; /* of its first part */
    LevelSummary levels[LEVEL_COUNT];
    uint64_t next_to_verify; /* a part's position */
    uint32_t failures;       /* of its upkeep, in a row; see summary_is_stuck() */
    uint32_t damaged_number; /* see layout_damaged_path() */
    bool is_newer;           /* why it is foreign */
    bool is_verifying;
    bool is_filling;       /* its host's last window entered it */
    bool lacks_sums;       /* of any slot */
    bool lacks_early_sums; /* of a slot that its last window has left */
} StretchSummary;

typedef struct InventoryEntry {
    StretchName name;
    StretchSummary summary;
} InventoryEntry;

/* What ageing and verifying remember from one run to the next. */
typedef struct MaintenanceState {
    uint64_t ceiling_bytes;      /* the history's size when the disk last had room */
    uint64_t keep_ns, max_bytes; /* the last limits */
    uint64_t windows_since_verifying, verify_turn;
} MaintenanceState;

typedef struct Inventory {
    VEC(InventoryEntry) entries; /* by host, and then by day */
    MaintenanceState progress;
    HistoryFileList closed_hosts; /* the folders that the writer may not list */
} Inventory;

void inventory_deinit(Inventory *inventory);

/* Fills an empty inventory, and returns whether there was a sound file to fill it from. */
bool inventory_load(Inventory *inventory, const char *folder);

/* It survives a power cut. After a failure the next writer starts from an earlier one. */
void inventory_save(const Inventory *inventory, const char *folder);

/* Brings the entries in line with the files, and removes the drafts and logs that are left over. */
int inventory_scan(Inventory *inventory, const char *folder, Error *error);

/* The entry of a stretch's own file, or NULL. */
InventoryEntry *inventory_find(const Inventory *inventory, const StretchName *name);

/* Returns the new entry, or NULL. Both move the other entries. */
InventoryEntry *inventory_add(Inventory *inventory, const StretchName *name, StretchKind kind);
void inventory_remove(Inventory *inventory, InventoryEntry *entry);

/* Remembers what has aged out, so that snapshots that outlive it do not enter again. */
int inventory_note_aged_out(Inventory *inventory, const StretchName *name, Span span);
void inventory_drop_aged_out(Inventory *inventory);

/*
 * Stretches age in the order of their ranks. That is the order of their days, except that a stretch
 * that is recorded after the clock jumped back is given a rank above all others.
 */
uint64_t inventory_rank(const InventoryEntry *entry);
void inventory_rank_newest(Inventory *inventory, const StretchName *name);

/* Notes a sound stretch as it is now. */
void summary_update(StretchSummary *summary, const char *path, const Contents *contents);

/* Its upkeep keeps failing, so it is passed over until its turn to be verified, or deleted. */
bool summary_is_stuck(const StretchSummary *summary);

uint64_t summary_recorded_ns(const StretchSummary *summary);

/* Of all files but foreign ones. */
uint64_t inventory_bytes(const Inventory *inventory);
