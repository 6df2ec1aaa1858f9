/*
 * The ids of one document, and the positions that they stand for. All zeros but `letter` is empty.
 *
 * Any name may be an id, but our own are `letter` and a number that counts up, which indexes an
 * array. That matters, as most of a snapshot is the ids in its stacks.
 */
#pragma once

#include "common/profile/string-table.h"
#include "export/xml/parsing/tag.h"

typedef struct Ids {
    char letter;
    U32Vec by_number; /* positions plus one, or 0 */
    Strings names;
    U32Vec by_name; /* likewise */
} Ids;

void ids_deinit(Ids *ids);

/* Returns 0, -EEXIST or -ENOMEM. */
int ids_add(Ids *ids, Slice id, uint32_t position);

/* Returns the position, -ENOENT or -ENOMEM. */
int ids_find(Ids *ids, Slice id);

/*
 * Appends the positions of all the ids in a list. Returns 0, -ENOMEM, or -ENOENT with `*list` set
 * to the id that is unknown.
 */
int ids_find_all(Ids *ids, Slice *list, U32Vec *out);
