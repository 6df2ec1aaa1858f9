/* Include= and Exclude=: which programs keep their detail. */
#pragma once

#include "common/base/text.h"
#include "daemon/processes/processes.h"

/* A program is out if `include` has patterns and none matches it, or if one of `exclude` does. */
bool filter_excludes(const TextList *include, const TextList *exclude, const ProcessImage *image);
