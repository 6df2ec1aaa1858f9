/* Replays a few real minutes for as long as is wanted, and keeps them changing as a machine's do.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/map.h"
#include "common/base/span.h"
#include "common/profile/profile.h"

#define MACHINE_HOST "bench"

typedef VEC(Buffer) ColumnsList;

/* Set `copies` and `cgroups` alone. */
typedef struct Machine {
    uint32_t copies;  /* how many real minutes run side by side */
    uint32_t cgroups; /* among which the copies are shared out */
    ColumnsList minutes;
    Buffer sums;      /* of all the minutes, as columns */
    Map seen, common; /* the functions that are in a sample, and in more than one */
    uint64_t draws;
} Machine;

void columns_list_deinit(ColumnsList *list);
void machine_deinit(Machine *machine);

/* `paths` ends with NULL, and their number must divide an hour's 60. */
int machine_read_minutes(Machine *machine, char *const *paths, Error *error);

/* These fill an empty profile. The second is much cheaper than the hour's minutes would be. */
int machine_make_minute(Machine *machine, uint64_t start_ns, Profile *window);
int machine_make_hour_sums(Machine *machine, uint64_t start_ns, Profile *sums);

/* Moves a profile to another time, and gives its files the build IDs that they have then. */
int machine_set_time(Profile *profile, Span span);
