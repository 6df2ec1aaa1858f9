/*
 * Puts a profile in the document's order, and assigns the document's ids.
 *
 * Each entry becomes a row. Once the rows are sorted, every element of the XML covers a run of
 * neighbouring rows, and its counts are the sum over that run. So the sums hold by construction.
 * Waits and usage are rows too, in lists of their own, so that they can enter no sum.
 */
#pragma once

#include "common/base/sort.h"
#include "common/profile/profile.h"

typedef enum RowField {
    ROW_SOURCE, /* of usage alone */
    ROW_PROCESS,
    ROW_CGROUP,
    ROW_THREAD,
    ROW_MODULE,
    ROW_SYMBOL, /* its id; ids ascend by module and address */
    ROW_FILE,
    ROW_LINE,
    ROW_TICK, /* its id; ids ascend by symbol and offset */
    ROW_STACK,
    ROW_SERIES, /* the pair of event and CPU */
    ROW_FIELDS,
} RowField;

/* An entry or a Usage, with all that it is sorted by. */
typedef struct Row {
    uint32_t field[ROW_FIELDS];
    union {
        const ProfileEntry *entry;
        const Usage *usage;
    };
} Row;

typedef VEC(Row) RowList;

typedef struct Rows {
    Row *items;
    size_t count;
} Rows;

static inline Rows rows_of(const RowList *list)
{
    return (Rows){list->items, list->count};
}

/* Takes the leading rows whose `field` has `value`. */
Rows rows_take(Rows *rows, RowField field, uint32_t value);

/* Takes the leading rows that agree in `field`. */
static inline Rows rows_take_run(Rows *rows, RowField field)
{
    return rows_take(rows, field, rows->items[0].field[field]);
}

/* All that ProcessList holds, or a part of it. */
typedef struct ProcessRows {
    Rows on_cpu, waits, usage;
} ProcessRows;

/* Takes from each list the leading rows of the lowest value of `field`. False if all are empty. */
bool process_rows_take(ProcessRows *rows, RowField field, uint32_t *out_value, ProcessRows *out);

/* Ids start at 1, and 0 marks what the document does not mention. */
typedef struct LocationIds {
    uint32_t tick, call_site;
} LocationIds;

typedef struct Layout {
    RowList on_cpu, waits;
    RowList
        usage[USAGE_OF_PROCESS + 1]; /* by scope; sorted by source or process, cgroup and time */
    U32Vec event_ids;                /* by position; they count up from 0, as waiting takes none */
    U32Vec locations;                /* those in use, by module, symbol and offset */
    VEC(LocationIds) location_numbers; /* by position in the catalog */
    U32Vec symbol_ids;                 /* likewise */
    size_t series_count;               /* series are numbered by event, then CPU */
    VEC(TimeBucket) buckets;           /* by entry and second, each pair once */
    U32Vec first_buckets;              /* by entry, its first in `buckets`; then the end */
    KeyedList sort_space;              /* twice the longest list, so that sorting cannot fail */
} Layout;

/* Fills an empty layout. Returns 0 or -ENOMEM. */
int layout_build(const Profile *profile, Layout *layout);
void layout_deinit(Layout *layout);

/* Sorts by process, cgroup and thread; then samples by symbol, and waits by stack. */
ProcessRows layout_sort_by_process(Layout *layout);

/* Sorts by the fields given, in turn. Rows that agree in all keep their order. */
void rows_sort(Layout *layout, Rows rows, const RowField *fields, size_t count);

#define ROWS_SORT(layout, rows, ...)                                                               \
    rows_sort(layout, rows, (RowField[]){__VA_ARGS__}, ARRAY_LEN(((RowField[]){__VA_ARGS__})))
