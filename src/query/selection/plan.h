/*
 * Decides where each window of a selection is read from, so that every sample counts once.
 *
 * A window is a spool, then a snapshot, then a part of the history, and for a while it is more than
 * one of them. They are looked for in that order, so a window that moves on meanwhile is still
 * found. The history is read where it is exact, as it is the quickest. Snapshots are read where it
 * lacks them, and in place of a part that lacks what the question needs.
 */
#pragma once

#include "common/base/map.h"
#include "history/store/reader.h"
#include "query/selection/file-list.h"

typedef enum InputKind { INPUT_PART, INPUT_FILE, INPUT_SPOOL } InputKind;

/* One profile to read. */
typedef struct Input {
    InputKind kind;
    size_t position; /* among the history's parts, the list's files or the selection's spools */
    uint64_t start_s;
    const char *path;
    int fd; /* of a file that is open already, or -1 */

    HistoryReader *history; /* of a part */
    bool replaces_part;     /* the history holds this file's samples too, in less detail */

    /* For a file: the position of the part that holds this window alone, plus one; or 0. */
    size_t substitute;

    /* For sums: the coarsest step that their time is kept in; 0 while snapshots hold it all. */
    uint32_t summed_step_seconds;

    /* For a spool: the time up to which its counts are known to be complete. */
    uint64_t complete_ns;
} Input;

typedef VEC(Input) InputList;

typedef struct Plan {
    const Selection *selection;
    FileList list;
    HistoryReader *history;    /* or NULL */
    HistoryReader *under_sums; /* of the substitutes for the last damaged sums, or NULL */
    InputList inputs;          /* oldest first */
    TextList damaged;          /* what could not be searched or opened */
    Map counted;               /* the fingerprints of the windows that need no file */
} Plan;

void plan_deinit(Plan *plan);

/* Fills a plan that is all zeros. What it cannot read of the history goes to the observer. */
int plan_make(const Selection *selection, ReadObserver *observer, Plan *plan, Error *error);

/* Fills an empty profile. Several threads may call it at once. */
int plan_load(const Plan *plan, const Input *input, Profile *profile, Error *error);

/* Returns 1 for a file whose window counts already, or else notes it and returns 0, or -ENOMEM. */
int plan_is_repeat(Plan *plan, const Profile *profile);

/*
 * Appends what else holds the windows of an input that could not be read. Those of sums last until
 * the next call for sums, and are never sums themselves.
 */
int plan_substitute(Plan *plan, const Input *input, InputList *out);

/* How many snapshots the selected part of an input stands for. */
size_t plan_count_windows(const Input *input, const Profile *selected);

/* Adds all the time that could have been selected. Returns 0 or -ENOMEM. */
int plan_add_other_spans(const Plan *plan, SpanList *spans);
