/* Takes the place of walk-hook.c under -Dbpf=disabled. */
#include "daemon/scripts/walk-hook.h"

int walk_stub_open(UNUSED WalkStub *stub, Error *error)
{
    return ERROR(error, -EOPNOTSUPP, "perfsnap was built without BPF");
}

void walk_stub_close(UNUSED WalkStub *stub)
{
}

int walk_hook_new(UNUSED const WalkQuery *query, UNUSED size_t ring_bytes, UNUSED WalkHook **out,
                  Error *error)
{
    return ERROR(error, -EOPNOTSUPP, "perfsnap was built without BPF");
}

void walk_hook_free(UNUSED WalkHook *hook)
{
}

int walk_hook_attach(UNUSED WalkHook *hook, UNUSED const WalkStub *stub)
{
    return -EOPNOTSUPP;
}

int walk_hook_fd(UNUSED const WalkHook *hook)
{
    return -EOPNOTSUPP;
}

int walk_hook_set_plan(UNUSED WalkHook *hook, UNUSED pid_t pid, UNUSED const ProcessPlan *plan)
{
    return -EOPNOTSUPP;
}

bool walk_hook_drain(UNUSED WalkHook *hook, UNUSED Buffer *out)
{
    return true;
}
