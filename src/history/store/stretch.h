/*
 * The profiles of one stretch, and the changes to them. Each change is one transaction. After one
 * fails the contents are not those of the file, and must be read again.
 */
#pragma once

#include "common/profile/profile.h"
#include "history/store/database.h"
#include "history/store/layout.h"
#include "history/store/packing.h"

typedef struct Stretch {
    Path path;
    Contents contents;
} Stretch;

static inline void stretch_deinit(Stretch *stretch)
{
    contents_deinit(&stretch->contents);
}

/*
 * `reference` is the part's own, or NULL if it has none. Fills an empty profile, as
 * blob_decode_without() does.
 */
int stretch_load(const char *path, const StoredPart *part, const StoredPart *reference,
                 uint32_t skipped_kinds, Profile *profile, Error *error);

/* The same for an abridged form of sums that have `abridged_bytes`. */
int stretch_load_abridged(const char *path, const StoredPart *part, Form form,
                          uint32_t skipped_kinds, Profile *profile, Error *error);

/* Gives the window its id. */
int stretch_add(Stretch *stretch, StoredWindow window, const Buffer *columns, Error *error);

int stretch_sum(Stretch *stretch, Slot slot, Error *error);
int stretch_coarsen(Stretch *stretch, Slot slot, size_t stacks_max, Error *error);

/* Erases windows and steps, and the sums that count them. */
int stretch_erase(Stretch *stretch, const StoredPartList *parts, Error *error);

/*
 * Checks about `max_bytes` of blobs, from the part at `*position` on, and moves that on. Returns 1
 * if more are left.
 */
int stretch_verify(const Stretch *stretch, uint64_t *position, uint64_t max_bytes, Error *error);
