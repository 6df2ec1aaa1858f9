/* Turns a profile's readings of resources into series. */
#pragma once

#include "query/findings/series/series.h"

/* Returns 0 or -ENOMEM. */
int series_add_usage(SeriesSet *set, const Profile *profile);
