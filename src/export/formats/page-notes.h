/* What the page shows along its timeline, beside the samples. page/data.js describes it too. */
#pragma once

#include "common/base/span.h"
#include "common/profile/profile.h"
#include "export/stream/output.h"

/* In the order of `Reading` in page/data.js. */
typedef enum Reading {
    READING_SECONDS, /* that were read; the interval may have gaps */
    READING_CORES,
    READING_CPU_LIMIT_CORES,
    READING_PERIODS, /* of the quota, in which it ran */
    READING_THROTTLED_PERCENT,
    READING_CPU_PRESSURE_PERCENT,
    READING_MEMORY_PRESSURE_PERCENT,
    READING_IO_PRESSURE_PERCENT,
    READING_MEMORY_PEAK_BYTES,
    READING_MEMORY_LIMIT_BYTES,
    READING_OOM_KILLS,
    READINGS,
} Reading;

enum { PAGE_INTERVAL_BYTES = 90 }; /* about what one takes of a page */

typedef struct PageInterval {
    Span span;
    double readings[READINGS]; /* NAN where unknown or unlimited */
} PageInterval;

/* A cgroup, or a whole machine. */
typedef struct PageCgroup {
    StringId host, name;
    bool held_back;              /* by its quota or its memory limit */
    VEC(PageInterval) intervals; /* oldest first */
} PageCgroup;

typedef struct PageFinding {
    SpanList occurrences;
    StringId sentence;
    StringId function; /* or 0 */
    bool of_waiting;
} PageFinding;

/* All zeros is none. */
typedef struct PageNotes {
    Strings strings;
    VEC(PageCgroup) cgroups;
    VEC(PageFinding) findings; /* the most important first */
} PageNotes;

void page_notes_deinit(PageNotes *notes);

/* These write members of a JSON object, and return 0 or the errno of the stream. */
int page_write_notes(const PageNotes *notes, OutputStream *stream);
int page_write_losses(const Profile *profile, OutputStream *stream);
