#include "daemon/events/tracepoints.h"

#include <fcntl.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/units.h"

enum { NAMES_MAX_BYTES = 4 * MIB }; /* a kernel with every module loaded has a tenth of it */

static int open_tracefs(const Pmus *pmus)
{
    static const char *const folders[] = {"kernel/tracing", "kernel/debug/tracing"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        AUTO_CLOSE int fd = openat(pmus->sys_fd, folders[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0 && faccessat(fd, "events", X_OK, AT_EACCESS) == 0)
            return take_fd(&fd);
    }
    return -ENOENT;
}

bool tracepoint_readable(const Pmus *pmus)
{
    AUTO_CLOSE int fd = open_tracefs(pmus);
    return fd >= 0;
}

bool tracepoint_find(const Pmus *pmus, const char *name, struct perf_event_attr *attr)
{
    const char *colon = strchr(name, ':');
    if (!colon || colon == name || !is_entry_name(name) || !is_entry_name(colon + 1))
        return false;

    char path[PATH_MAX];
    char line[32];
    uint64_t id;
    snprintf(path, sizeof(path), "events/%.*s/%s/id", (int)(colon - name), name, colon + 1);
    AUTO_CLOSE int fd = open_tracefs(pmus);
    if (fd < 0 || io_read_line(fd, path, line, sizeof(line)) < 0 ||
        units_parse_number(line, 0, UINT32_MAX, &id, NULL) < 0)
        return false;
    attr->type = PERF_TYPE_TRACEPOINT;
    attr->config = id;
    return true;
}

int tracepoint_visit(const Pmus *pmus, const NameVisitor *visitor)
{
    AUTO_CLOSE int fd = open_tracefs(pmus);
    CLEANUP(buffer_deinit) Buffer names = {0};
    if (fd < 0 || io_read_file(fd, "available_events", NAMES_MAX_BYTES, &names) < 0)
        return buffer_status(&names);

    char *rest = names.data;
    for (const char *name; (name = strsep(&rest, "\n"));)
        if (name[0] != '\0')
            TRY(visitor->visit(visitor->context, SOURCE_TRACEPOINT, name, "Kernel tracepoint"));
    return 0;
}
