/*
 * A profile split as the stores want it: one series for each source, event, service and kind of
 * wait. The stores make a series of every distinct label and limit their number, so pids, threads
 * and what was waited on are left out.
 */
#pragma once

#include "common/base/text.h"
#include "common/profile/profile.h"

enum {
    SERIES_LABELS_MAX = 28, /* Pyroscope takes 30 and adds some of its own; the rest are left out */
    LABEL_MAX_BYTES = 1024, /* its limit for names, and half of that for values; the rest is cut */
};

typedef struct Series {
    uint32_t source, event;
    WaitKind wait;
    StringId service;    /* in the list's `services` */
    size_t first, count; /* of the list's `entries` */
} Series;

typedef struct SeriesList {
    VEC(Series) series;
    VEC(ProfileEntry) entries; /* one for each stack of a series, in a stable order */
    Strings services;
} SeriesList;

typedef struct SeriesLabels {
    TextList names, values;
    size_t left_out;
} SeriesLabels;

/* These fill what is all zeros, and return 0 or -ENOMEM. */
int series_list_build(SeriesList *list, const Profile *profile);
int series_labels_build(SeriesLabels *labels, const Profile *profile, const SeriesList *list,
                        const Series *series);

void series_list_deinit(SeriesList *list);
void series_labels_deinit(SeriesLabels *labels);

/* Appends the systemd service of a cgroup, without instance and ending, if it lies in one. */
bool series_append_service(Buffer *out, const char *cgroup);
