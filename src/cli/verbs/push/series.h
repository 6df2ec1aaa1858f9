/*
 * A profile split as the stores want it: one series for each source, event, service, kind of wait
 * and what a SeriesScheme adds. Pyroscope and Parca make a series of every distinct label, so
 * their schemes leave out pids, threads and what was waited on.
 */
#pragma once

#include "cli/verbs/push/scheme.h"
#include "common/base/text.h"

enum {
    SERIES_LABELS_MAX = 28, /* Pyroscope takes 30 and adds some of its own; the rest are left out */
    LABEL_MAX_BYTES = 1024, /* its limit for names, and half of that for values; the rest is cut */
};

typedef struct Series {
    uint32_t source, event;
    WaitKind wait;
    StringId service, container_id, pod_uid; /* in the list's `names`; the last two may be empty */
    uint32_t process;                        /* only with SERIES_BY_PROCESS */
    size_t first, count;                     /* of the list's `entries` */
} Series;

typedef struct SeriesList {
    SeriesScheme scheme;
    VEC(Series) series;
    VEC(ProfileEntry) entries; /* one for each stack of a series, in a stable order */
    Strings names;
} SeriesList;

typedef struct SeriesLabels {
    TextList names, values;
    size_t left_out;
} SeriesLabels;

/* These fill what is all zeros, and return 0 or -ENOMEM. */
int series_list_build(SeriesList *list, const Profile *profile, SeriesScheme scheme);
int series_labels_build(SeriesLabels *labels, const Profile *profile, const SeriesList *list,
                        const Series *series);

void series_list_deinit(SeriesList *list);
void series_labels_deinit(SeriesLabels *labels);
