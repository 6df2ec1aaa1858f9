#include "export/formats/display-name.h"

#include "common/base/text.h"

bool event_counts_time(const Profile *profile, const ProfileEvent *event)
{
    return !event->is_not_cpu && text_equal(profile_text(profile, event->unit), UNIT_NANOSECONDS);
}

bool event_is_first_clock(const Profile *profile, uint32_t position)
{
    for (uint32_t i = 0; i <= position; i++) {
        const ProfileEvent *event = &profile->events.items[i];
        if (event->kind == SAMPLE_ON_CPU && event_counts_time(profile, event))
            return i == position;
    }
    return false;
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
