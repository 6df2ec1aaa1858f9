/* Reads the stacks of an anomaly and of a quiet time near it, to tell where its rise is. */
#pragma once

#include "query/findings/detection/anomaly.h"
#include "query/selection/selection.h"

/* A text that is not known is 0. The others are in the series' strings. */
typedef struct Attribution {
    StringId program, cgroup; /* that rose most */
    double before, during;    /* its cores, or its waiting threads */
    bool has_risen;           /* if not, the rest is about all of `during`, and not about a rise */

    StringId function, file, caller; /* the deepest of its own that holds most of it */
    uint32_t line;
    double share;                            /* of the function */
    double function_before, function_during; /* its cores, or its waiting threads */

    StringId on;               /* what most of the waiting was on */
    StringId module, build_id; /* of a build that took another's place; it may lack an ID */
    bool was_restarted;
} Attribution;

/*
 * For an anomaly of waiting for a CPU, it looks at the CPU time of all other programs of the host,
 * whatever is selected. For a program's memory it looks at the stacks that fault pages in. For a
 * cgroup or a machine it leaves `out` as it is, unless one program stands out.
 */
int attribution_read(const Selection *selection, SeriesSet *set, const Anomaly *anomaly,
                     Attribution *out, Error *error);
