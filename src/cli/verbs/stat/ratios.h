/* Which events say more when divided by another: instructions a cycle, and miss rates. */
#pragma once

#include "common/base/macro.h"

typedef enum Ratio { RATIO_NONE, RATIO_IPC, RATIO_MISSES } Ratio;

/* What `event` over `base` means. Both must count in the same modes. */
Ratio ratio_between(const char *event, const char *base);
