#include "daemon/waiting/schedstat.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/io.h"

int schedstat_read(pid_t pid, pid_t tid, Schedstat *out)
{
    char path[64], line[80];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/schedstat", pid, tid);
    TRY(io_read_line(AT_FDCWD, path, line, sizeof(line)));
    char *next = line;
    out->run_ns = strtoull(next, &next, 10);
    out->run_delay_ns = strtoull(next, &next, 10);
    out->arrivals = strtoull(next, &next, 10);
    return 0;
}
