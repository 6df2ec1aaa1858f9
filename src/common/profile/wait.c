#include "common/profile/wait.h"

#include <errno.h>
#include <strings.h>

static const char *const names[WAIT_KINDS] = {
    [WAIT_NONE] = "",       [WAIT_CPU] = "cpu",         [WAIT_LOCK] = "lock",
    [WAIT_DISK] = "disk",   [WAIT_NETWORK] = "network", [WAIT_PIPE] = "pipe",
    [WAIT_CHILD] = "child", [WAIT_SLEEP] = "sleep",     [WAIT_IDLE] = "idle",
    [WAIT_OTHER] = "other",
};

const char *wait_kind_name(WaitKind kind)
{
    return names[kind];
}

int wait_kind_parse(const char *name)
{
    for (int kind = WAIT_NONE + 1; kind < WAIT_KINDS; kind++)
        if (strcasecmp(name, names[kind]) == 0)
            return kind;
    return -EINVAL;
}
