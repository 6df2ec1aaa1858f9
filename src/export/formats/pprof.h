/* The format of `go tool pprof`, Pyroscope and Parca. */
#pragma once

#include "common/profile/profile.h"
#include "export/stream/output.h"

/* Some entries of one event, which need not be the profile's own but refer to its stacks. */
typedef struct PprofPiece {
    const ProfileEntry *entries; /* at least one */
    size_t count;
    uint64_t start_ns, end_ns;
} PprofPiece;

/*
 * Writes every event. Samples are labelled with their host, process, thread, cgroup and CPU, with
 * their source's labels, and waits with their kind and target. Compression is left to the stream.
 */
int pprof_write(const Profile *profile, OutputStream *stream);

/* Writes no labels, and only the names that the piece uses. */
int pprof_write_piece(const Profile *profile, const PprofPiece *piece, OutputStream *stream);

/* Whether a sample type of this name is a count of samples. */
bool pprof_type_counts_samples(const char *name);

/* Whether an event has both samples and weights, which another program's may not. */
bool pprof_event_has_two_values(const Profile *profile, const ProfileEvent *event);

/* Appends `text` as a Prometheus name, with `_` for all but ASCII letters and digits. */
void pprof_append_identifier(Buffer *out, const char *text);
