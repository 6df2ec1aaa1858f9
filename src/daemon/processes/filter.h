/* Include= and Exclude=: which samples keep their detail. */
#pragma once

#include "common/base/text.h"
#include "daemon/processes/processes.h"

typedef struct SampleCgroup {
    const char *path; /* empty if there is none, or it is not known */
    bool is_certain;
} SampleCgroup;

/*
 * A sample is out if `include` has patterns and none matches it, or if one of `exclude` does. A
 * cgroup that is not certain could be any: it matches each of `exclude`, and of `include` only "/".
 */
bool filter_excludes(const TextList *include, const TextList *exclude, const ProcessImage *image,
                     SampleCgroup cgroup);

/* The same for a process as the parent of another. Its cgroup is certain only once it was read. */
bool filter_excludes_parent(const TextList *include, const TextList *exclude,
                            const Program *parent);

/* The same for a cgroup as a whole, which no pattern for a program matches. */
bool filter_excludes_cgroup(const TextList *include, const TextList *exclude, const char *path);

/* Whether one of the `program:` patterns matches. `exe` may be NULL. */
bool filter_matches_program(const TextList *patterns, const char *name, const char *exe);

bool filter_names_a_cgroup(const TextList *include, const TextList *exclude);
