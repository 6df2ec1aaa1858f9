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

bool filter_names_a_cgroup(const TextList *patterns);
