#include "daemon/counters/descriptors.h"

#include <sys/ioctl.h>

void descriptors_deinit(Descriptors *fds)
{
    descriptors_switch(fds, false);
    VEC_FOREACH (fd, fds)
        close(*fd);
    VEC_DEINIT(fds);
}

static int open_one(Descriptors *fds, Event *event, struct perf_event_attr *attr,
                    EventTarget target, Error *error)
{
    TRY(VEC_RESERVE(fds, 1));
    int fd = TRY(event_open(event, attr, target, error));
    fds->items[fds->count++] = fd;
    return 0;
}

int descriptors_open(Descriptors *fds, Event *event, struct perf_event_attr *attr,
                     const TaskList *tasks, int cpu, Error *error)
{
    if (!tasks)
        return open_one(fds, event, attr, (EventTarget){ANY_TASK, cpu}, error);

    attr->inherit = true;
    bool opened = false;
    VEC_FOREACH (tid, tasks) {
        Error cause = {0};
        int r = open_one(fds, event, attr, (EventTarget){*tid, cpu}, &cause);
        if (r < 0 && r != -ESRCH && !(r == -EACCES && opened))
            return ERROR(error, r, "%s", error_text(&cause, r));
        opened |= r >= 0;
    }
    return opened ? 0 : ERROR(error, -ESRCH, "there is no process %d", tasks->items[0]);
}

int descriptors_switch(const Descriptors *fds, bool running)
{
    int failure = 0;
    VEC_FOREACH (fd, fds)
        if (ioctl(*fd, running ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) < 0)
            failure = negative_errno();
    return failure;
}
