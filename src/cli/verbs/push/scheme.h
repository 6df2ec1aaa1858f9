/* The ways to split a profile into series, and all in which that of release 1.0 differs. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/span.h"
#include "common/profile/profile.h"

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

/* Appends the service of the series that an entry belongs to. */
void scheme_append_service(SeriesScheme scheme, Buffer *out, const Profile *profile,
                           const ProfileEntry *entry);

/*
 * The time that Pyroscope is told, and from which a span's age is counted: its start, but no more
 * than five minutes before its end. By its start, a snapshot of an hour would be an hour old as
 * soon as it was written.
 */
uint64_t scheme_timestamp_ns(SeriesScheme scheme, Span span);
