#include "export/formats/display-name.h"

#include "common/base/text.h"

bool event_counts_time(const Profile *profile, const ProfileEvent *event)
{
    return !event->is_not_cpu && text_equal(profile_text(profile, event->unit), UNIT_NANOSECONDS);
}

const char *program_name(const Profile *profile, const Process *process)
{
    if (process->name)
        return profile_text(profile, process->name);
    return process->exe ? basename(profile_text(profile, process->exe)) : NAME_UNKNOWN;
}

void frame_append_name(Buffer *out, const Catalog *catalog, const Frame *frame)
{
    const char *name = catalog_text(catalog, frame->name);
    if (name[0] != '\0' && !text_equal(name, NAME_UNKNOWN)) {
        buffer_append_text(out, name);
        return;
    }
    const char *module = catalog_text(catalog, catalog->modules.items[frame->module].name);
    buffer_printf(out, module[0] == '[' ? "%s" : "[%s]", basename(module));
}

/* Appends the systemd service of a cgroup, without instance and ending, if it lies in one. */
static bool append_systemd_service(Buffer *out, const char *cgroup)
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

/* Kernel threads are many, and their names change with the work in hand. */
static bool is_kernel_thread(const Profile *profile, const ProfileEntry *entry,
                             const Process *process)
{
    const Catalog *catalog = &profile->catalog;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    Frame root = location_frame(catalog, profile_frames(profile, stack)[stack->depth - 1], 0);
    return !process->exe && root.kind == FRAME_KERNEL;
}

void entry_append_service(Buffer *out, const Profile *profile, const ProfileEntry *entry)
{
    const Process *process = profile_process_of(profile, entry);
    if (!append_systemd_service(out, profile_text(profile, entry->key.cgroup)))
        buffer_append_text(out, is_kernel_thread(profile, entry, process)
                                    ? "kernel"
                                    : program_name(profile, process));
}
