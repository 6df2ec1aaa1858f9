#include "export/formats/service.h"

#include "common/base/text.h"
#include "common/profile/container.h"
#include "export/formats/display-name.h"

static bool append_innermost(Buffer *out, const char *cgroup)
{
    static const char ending[] = ".service";
    const char *service = NULL;
    size_t service_length = 0;
    for (const char *part = cgroup; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        size_t stem = length - MIN(length, strlen(ending));
        /* A user's manager holds all that the user runs. */
        if (stem > 0 && text_after(part + stem, ending) && !text_after(part, "user@")) {
            service = part;
            service_length = MIN(stem, strcspn(part, "@"));
        }
        part += length;
    }
    if (service_length > 0)
        buffer_append(out, service, service_length);
    return service_length > 0;
}

bool service_append_of_cgroup(Buffer *out, const char *cgroup)
{
    Container container = container_of_cgroup(cgroup);
    if (!container.id[0] && !container.pod_uid[0])
        return append_innermost(out, cgroup);
    if (append_innermost(out, container.below))
        return true;

    /* Podman can run a container as a service of its own. */
    static const char *const runtimes[] = {"docker", "containerd", "crio", "podman"};
    size_t start = out->size;
    bool own = !container.pod_uid[0] && append_innermost(out, cgroup);
    for (size_t i = 0; own && i < ARRAY_LEN(runtimes); i++)
        own = !text_equal(buffer_text(out) + start, runtimes[i]);
    if (!own)
        buffer_truncate(out, start);
    return own;
}

static const Module *outermost_module(const Profile *profile, const ProfileEntry *entry)
{
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    return location_module(&profile->catalog, profile_frames(profile, stack)[stack->depth - 1]);
}

/* Kernel threads are many, and their names change with the work in hand. */
static void append_program(Buffer *out, const Profile *profile, const ProfileEntry *entry,
                           bool starts_in_kernel)
{
    const Process *process = profile_process_of(profile, entry);
    buffer_append_text(out, starts_in_kernel && !process->exe ? "kernel"
                                                              : program_name(profile, process));
}

void service_append(Buffer *out, const Profile *profile, const ProfileEntry *entry)
{
    if (!service_append_of_cgroup(out, profile_text(profile, entry->key.cgroup)))
        append_program(out, profile, entry, outermost_module(profile, entry)->kind == FRAME_KERNEL);
}

void service_append_as_release_1_0(Buffer *out, const Profile *profile, const ProfileEntry *entry)
{
    const char *module = profile_text(profile, outermost_module(profile, entry)->name);
    bool starts_in_kernel = module[0] == '[' && !text_equal(module, NAME_EXCLUDED) &&
                            !text_equal(module, NAME_OVERFLOW) && !text_equal(module, NAME_UNKNOWN);
    if (!append_innermost(out, profile_text(profile, entry->key.cgroup)))
        append_program(out, profile, entry, starts_in_kernel);
}
