/*
 * The file that keeps counters disabled across a restart. It has a line for each CPU with any:
 *
 *     perfsnap-counters 1
 *     cpu 0 disabled 3,16-21
 *     end
 */
#pragma once

#include "daemon/counters/table.h"

#define COUNTER_STATE_FILE "counters"

void counter_state_format(const CounterTable *table, Buffer *out);

/*
 * Sets which counters are disabled in a table that has no holders, and passes over CPUs that it
 * lacks. On -EBADMSG none is.
 */
int counter_state_parse(CounterTable *table, const char *text, size_t size, Error *error);

/* Replaces the file with formatted `text`, whole or not at all, and waits for the disk. */
int counter_state_save(const Buffer *text, int dir_fd);

/* A missing file is no failure. Nor is a damaged one, which is set aside and named in the log. */
int counter_state_load(CounterTable *table, int dir_fd, Error *error);
