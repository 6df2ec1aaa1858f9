/*
 * A profile split as the stores want it: one series for each source, event, service, kind of wait
 * and what a SeriesScheme adds. Pyroscope and Parca make a series of every distinct label, so
 * their schemes leave out pids, threads and what was waited on.
 */
#pragma once

#include "common/base/text.h"
#include "common/profile/profile.h"

enum {
    SERIES_LABELS_MAX = 28, /* Pyroscope takes 30 and adds some of its own; the rest are left out */
    LABEL_MAX_BYTES = 1024, /* its limit for names, and half of that for values; the rest is cut */
};

/*
 * State files hold these numbers, and count entries in the order that the scheme gives. So what a
 * released scheme does must never change: add another.
 */
typedef enum SeriesScheme {
    SERIES_OF_RELEASE_1_0 = 1, /* by service, as that release told them */
    SERIES_BY_SERVICE = 2,
    SERIES_BY_CONTAINER = 3, /* and by pod */
    SERIES_BY_PROCESS = 4,   /* by container too, and the entries of threads are kept apart */
    SERIES_SCHEME_MAX = SERIES_BY_PROCESS,
} SeriesScheme;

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
