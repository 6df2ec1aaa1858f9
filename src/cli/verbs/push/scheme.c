#include "cli/verbs/push/scheme.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "export/formats/service.h"

#define TIMESTAMP_MAX_LEAD_NS (300 * NS_PER_S)

/* That release let a runtime's service count, and took the vDSO and JIT code for the kernel. */
static void append_service_of_release_1_0(Buffer *out, const Profile *profile,
                                          const ProfileEntry *entry)
{
    const char *module = profile_text(profile, service_outermost_module(profile, entry)->name);
    bool starts_in_kernel = module[0] == '[' && !text_equal(module, NAME_EXCLUDED) &&
                            !text_equal(module, NAME_OVERFLOW) && !text_equal(module, NAME_UNKNOWN);
    if (!service_append_innermost(out, profile_text(profile, entry->key.cgroup)))
        service_append_program(out, profile, entry, starts_in_kernel);
}

void scheme_append_service(SeriesScheme scheme, Buffer *out, const Profile *profile,
                           const ProfileEntry *entry)
{
    if (scheme == SERIES_OF_RELEASE_1_0)
        append_service_of_release_1_0(out, profile, entry);
    else
        service_append(out, profile, entry);
}

/* Release 1.0 gave the start, and a piece that it had in flight is known for a copy only by that.
 */
uint64_t scheme_timestamp_ns(SeriesScheme scheme, Span span)
{
    if (scheme == SERIES_OF_RELEASE_1_0 || span.end_ns <= span.start_ns + TIMESTAMP_MAX_LEAD_NS)
        return span.start_ns;
    return span.end_ns - TIMESTAMP_MAX_LEAD_NS;
}
