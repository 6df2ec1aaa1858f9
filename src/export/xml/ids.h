/*
 * Maps the ids of one kind of element to positions in the profile. Set `element` and `letter`
 * alone.
 *
 * Any name may be an id, but our writer uses `letter` and a number that counts up. Those index an
 * array and need no hashing, which matters because most of a snapshot is the ids in its stacks.
 * The functions fail with -ENOMEM, or with -EBADMSG and a message.
 */
#pragma once

#include "common/profile/string-table.h"
#include "export/xml/tag.h"

typedef struct Ids {
    const char *element; /* its name, for messages */
    char letter;
    U32Vec by_number; /* positions plus one, or 0 */
    Strings names;    /* the ids of any other form */
    U32Vec by_name;   /* positions plus one, or 0 */
} Ids;

void ids_deinit(Ids *ids);

int ids_add(Ids *ids, Slice id, uint32_t position, Error *error);

/* Returns the position. */
int ids_find(Ids *ids, Slice id, Error *error);

/* Appends the positions of all the ids in a list. */
int ids_find_all(Ids *ids, Slice list, U32Vec *out, Error *error);
