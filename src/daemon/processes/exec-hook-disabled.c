/* Takes the place of exec-hook.c under -Dbpf=disabled. */
#include "daemon/processes/exec-hook.h"

int exec_hook_new(UNUSED const ExecHookPlan *plan, UNUSED ExecHook **out, Error *error)
{
    return ERROR(error, -EOPNOTSUPP, "perfsnap was built without BPF");
}

void exec_hook_free(UNUSED ExecHook *hook)
{
}

void exec_hook_drain(UNUSED ExecHook *hook)
{
}
