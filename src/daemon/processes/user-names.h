/* Users' names, from a cache. The name service may take any time, so another thread asks it. */
#pragma once

#include <sys/types.h>

#include "common/base/map.h"
#include "daemon/jobs/pool.h"

enum { USER_NAMES_MAX = 4096 }; /* beyond this, further users go by their numbers for a minute */

/* Set `mailbox`, and leave the rest zero. */
typedef struct UserNames {
    Mailbox *mailbox;
    Pool *pool;
    Map by_uid;
    unsigned requests; /* under way */
    uint32_t revision; /* rises when a name arrives or changes */
    uint64_t emptied_ns;
} UserNames;

void user_names_deinit(UserNames *names);

/*
 * Returns the name, which holds until the next call or round, or "" if there is none yet. It asks
 * for one that is missing or old.
 */
const char *user_names_get(UserNames *names, uid_t uid, uint64_t now_ns);
