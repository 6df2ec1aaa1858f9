/* SPOOL_USAGE: writes the record, and loads it into Profile.usage. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/cursor.h"
#include "common/profile/profile.h"

/* The Usage's own `source`, `cgroup` and `process` are not used. */
void usage_record_put(Buffer *out, const Usage *usage, const char *cgroup, uint64_t process_id);

/*
 * Reads the fields of a record, and adds its cgroup to the profile's strings. Returns 1, 0 for a
 * record to skip, or a negative errno. The profile must have its span.
 */
int usage_record_read(Cursor *in, Profile *profile, Usage *out, uint64_t *out_process_id);

/* All zeros is a loader that has added nothing. */
typedef struct UsageLoader {
    /* By scope, then cgroup or process: the position of its last Usage plus one, if that is quiet.
     */
    U32Vec quiet[USAGE_OF_PROCESS + 1];
} UsageLoader;

void usage_loader_deinit(UsageLoader *loader);

/* Adjacent quiet intervals, in which next to nothing happened, become one with the same totals. */
int usage_loader_add(UsageLoader *loader, Profile *profile, const Usage *usage);
