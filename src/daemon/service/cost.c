#include "daemon/service/cost.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/io.h"

static uint64_t timeval_to_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static void add_process(Cost *cost, pid_t pid)
{
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock) == 0)
        cost->cpu_ns += clock_ns(clock);

    char path[sizeof("/proc/-2147483648/statm")];
    char pages[128];
    snprintf(path, sizeof(path), "/proc/%d/statm", pid);
    if (io_read_line(AT_FDCWD, path, pages, sizeof(pages)) == 0)
        cost->resident_bytes +=
            strtoull(pages + strcspn(pages, " "), NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE);
}

static void add_children_of(Cost *cost, int tasks_fd, const char *thread)
{
    char path[64];
    char children[1024];
    snprintf(path, sizeof(path), "%s/children", thread);
    if (io_read_line(tasks_fd, path, children, sizeof(children)) < 0)
        return;
    char *next = children;
    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) > 0; cost->workers++)
        add_process(cost, pid);
}

Cost cost_measure(void)
{
    Cost cost = {0};
    struct rusage ended;
    if (getrusage(RUSAGE_CHILDREN, &ended) == 0)
        cost.cpu_ns = timeval_to_ns(ended.ru_utime) + timeval_to_ns(ended.ru_stime);
    add_process(&cost, getpid());

    CLEANUP(text_list_deinit) TextList threads = {0};
    AUTO_CLOSE int tasks_fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (disk_list(tasks_fd, &threads) == 0)
        VEC_FOREACH (thread, &threads)
            add_children_of(&cost, tasks_fd, *thread);
    return cost;
}
