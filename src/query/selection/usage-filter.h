/* The part of a filter that cuts `Profile.usage`. */
#pragma once

#include "query/selection/selection.h"
#include "query/selection/span-text.h"

/*
 * Keeps what lies within the span, of the selected sources' machines and of the selected cgroups
 * and processes. Where processes are selected, a cgroup must hold one of them. An interval that the
 * span cuts keeps its part, by usage_within(). The profile must still have all its entries, and its
 * sources keep their positions. Where threads or stacks are selected, so are only the processes
 * that `sampled` marks. Returns 0 or -ENOMEM.
 */
int usage_filter_apply(const Selection *selection, Span span, const U32Vec *sampled,
                       Profile *profile);
