/*
 * Writes whole days of a history directly, as making all their minutes would take hours. A day
 * lists its 1,440 windows and has their sums, which is all that a long question reads. Its steps
 * are only copies of those sums. Days count from 1970.
 */
#pragma once

#include "machine.h"

/* `hours` has the columns of sums, which take turns. The writer is left to make the day's own. */
int past_store_hours(const char *folder, uint64_t day, const ColumnsList *hours, Error *error);

int past_store_day(const char *folder, uint64_t day, const Buffer *sums, Error *error);

/* Appends the columns of the sums of a whole day. */
int past_load_day(const char *folder, uint64_t day, Buffer *sums, Error *error);
