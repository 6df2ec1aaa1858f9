#include "daemon/events/libpfm.h"

#include <pthread.h>
#include <stdio.h>

/* After the kernel's header, which then stands in for libpfm4's older copy of it. */
#include <perfmon/pfmlib_perf_event.h>

/* libpfm4 fills its own globals lazily and has no lock. It starts only once it is needed. */
static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

#define LOCKED(call)                                                                               \
    ({                                                                                             \
        pthread_mutex_lock(&library_lock);                                                         \
        int result_ = pfm_initialize() == PFM_SUCCESS ? (call) : PFM_ERR_NOINIT;                   \
        pthread_mutex_unlock(&library_lock);                                                       \
        result_;                                                                                   \
    })

int libpfm_find(const char *name, struct perf_event_attr *attr, Error *error)
{
    struct perf_event_attr encoded = {0};
    pfm_perf_encode_arg_t argument = {.attr = &encoded, .size = sizeof(argument)};
    int everywhere = PFM_PLM0 | PFM_PLM3 | PFM_PLMH;
    int r = LOCKED(pfm_get_os_event_encoding(name, everywhere, PFM_OS_PERF_EVENT_EXT, &argument));
    switch (r) {
    case PFM_SUCCESS:
        *attr = encoded;
        return 0;
    case PFM_ERR_NOINIT:
    case PFM_ERR_NOTFOUND:
        return -ENOENT;
    case PFM_ERR_NOMEM:
        return -ENOMEM;
    case PFM_ERR_UMASK:
        return ERROR(error, -EINVAL, "it needs a unit mask after a colon");
    case PFM_ERR_ATTR:
        return ERROR(error, -EINVAL, "it has no such unit mask or modifier");
    default:
        return ERROR(error, -EINVAL, "libpfm4 refuses it (%s)", pfm_strerror(r));
    }
}

static int visit_event(const NameVisitor *visitor, const char *pmu, int index)
{
    pfm_event_info_t event = {.size = sizeof(event)};
    if (LOCKED(pfm_get_event_info(index, PFM_OS_NONE, &event)) != PFM_SUCCESS)
        return 0;

    char prefix[64] = "";
    if (LOCKED(pfm_find_event(event.name)) != index)
        snprintf(prefix, sizeof(prefix), "%s::", pmu); /* the bare name means another PMU's event */

    char name[EVENT_NAME_MAX + 1];
    bool has_masks = false;
    for (int i = 0; i < event.nattrs; i++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};
        if (LOCKED(pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask)) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        char description[1024];
        snprintf(name, sizeof(name), "%s%s:%s", prefix, event.name, mask.name);
        snprintf(description, sizeof(description), "%s: %s", event.desc, mask.desc);
        TRY(visitor->visit(visitor->context, SOURCE_LIBPFM, name, description));
    }
    snprintf(name, sizeof(name), "%s%s", prefix, event.name);
    return has_masks ? 0 : visitor->visit(visitor->context, SOURCE_LIBPFM, name, event.desc);
}

int libpfm_visit(const NameVisitor *visitor)
{
    for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
        pfm_pmu_info_t pmu = {.size = sizeof(pmu)};
        if (LOCKED(pfm_get_pmu_info(id, &pmu)) != PFM_SUCCESS || !pmu.is_present ||
            pmu.type != PFM_PMU_TYPE_CORE)
            continue;
        for (int index = pmu.first_event; index >= 0; index = LOCKED(pfm_get_event_next(index)))
            TRY(visit_event(visitor, pmu.name, index));
    }
    return 0;
}
