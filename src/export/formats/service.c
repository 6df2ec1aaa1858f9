#include "export/formats/service.h"

#include "common/base/text.h"
#include "common/profile/container.h"
#include "export/formats/display-name.h"

bool service_append_innermost(Buffer *out, const char *cgroup)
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
        return service_append_innermost(out, cgroup);
    if (service_append_innermost(out, container.below))
        return true;

    /* Podman can run a container as a service of its own. */
    static const char *const runtimes[] = {"docker", "containerd", "crio", "podman"};
    size_t start = out->size;
    bool own = !container.pod_uid[0] && service_append_innermost(out, cgroup);
    for (size_t i = 0; own && i < ARRAY_LEN(runtimes); i++)
        own = !text_equal(buffer_text(out) + start, runtimes[i]);
    if (!own)
        buffer_truncate(out, start);
    return own;
}

const Module *service_outermost_module(const Profile *profile, const ProfileEntry *entry)
{
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    return location_module(&profile->catalog, profile_frames(profile, stack)[stack->depth - 1]);
}

/* Kernel threads are many, and their names change with the work in hand. */
void service_append_program(Buffer *out, const Profile *profile, const ProfileEntry *entry,
                            bool starts_in_kernel)
{
    const Process *process = profile_process_of(profile, entry);
    buffer_append_text(out, starts_in_kernel && !process->exe ? "kernel"
                                                              : program_name(profile, process));
}

void service_append(Buffer *out, const Profile *profile, const ProfileEntry *entry)
{
    if (!service_append_of_cgroup(out, profile_text(profile, entry->key.cgroup)))
        service_append_program(out, profile, entry,
                               service_outermost_module(profile, entry)->kind == FRAME_KERNEL);
}
