/* Takes the place of bpf-source.c under -Dbpf=disabled. */
#include "daemon/waiting/task-source.h"

int bpf_source_new(UNUSED const TaskQuery *query, UNUSED TaskSource **out, Error *error)
{
    return ERROR(error, -EOPNOTSUPP, "perfsnap was built without BPF");
}

bool bpf_thread_has_run(UNUSED int run_check_fd, UNUSED const RunCheck *check)
{
    return true;
}
