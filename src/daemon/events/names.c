#include "daemon/events/names.h"

#include "common/base/nearest.h"
#include "daemon/events/generic.h"
#include "daemon/events/libpfm.h"
#include "daemon/events/pmu-terms.h"
#include "daemon/events/tracepoints.h"

int event_names_visit(const Pmus *pmus, const NameVisitor *visitor)
{
    TRY(generic_visit(visitor));
    TRY(libpfm_visit(visitor));
    TRY(pmu_terms_visit(pmus, visitor));
    return tracepoint_visit(pmus, visitor);
}

static int consider(void *nearest, UNUSED EventSource source, const char *name,
                    UNUSED const char *description)
{
    return nearest_consider(nearest, name);
}

int event_names_explain(const Pmus *pmus, const char *name, int code, Error *error)
{
    if (code == -ENOENT)
        error_format(error, code, "this machine has no event of that name");
    if (code == -ENOENT && strchr(name, ':') && !tracepoint_readable(pmus))
        return ERROR(error, -EINVAL,
                     "%s, and its tracepoints cannot be read; for those, root can run \"mount -t "
                     "tracefs nodev /sys/kernel/tracing\"",
                     error->text);

    CLEANUP(nearest_deinit) Nearest nearest = {.typed = name};
    TRY(event_names_visit(pmus, &(NameVisitor){consider, &nearest}));
    if (nearest.names.count == 0)
        return ERROR(error, -EINVAL, "%s; \"perfsnap events\" lists the names", error->text);
    CLEANUP(buffer_deinit) Buffer names = {0};
    nearest_describe(&nearest, &names);
    TRY(buffer_status(&names));
    return ERROR(error, -EINVAL, "%s; did you mean %s?", error->text, names.data);
}
