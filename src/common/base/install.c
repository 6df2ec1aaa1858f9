#include "common/base/install.h"

#include <limits.h>
#include <string.h>

#include "common/base/text.h"
#include "config.h"

static const struct {
    const char *folder; /* below the prefix, unless absolute */
    const char *name;
} parts[] = {
    [PART_DAEMON] = {PERFSNAP_SBINDIR, "perfsnapd"},
    [PART_EXPORTER] = {PERFSNAP_WORKERDIR, "perfsnap-exporter"},
    [PART_HISTORY] = {PERFSNAP_WORKERDIR, "perfsnap-history"},
    [PART_SYMBOLIZER] = {PERFSNAP_WORKERDIR, "perfsnap-symbolizer"},
};

static int try_path(const char *base, const char *folder, const char *name, Buffer *out)
{
    buffer_truncate(out, 0);
    if (folder[0] != '/')
        buffer_printf(out, "%s/", base);
    buffer_printf(out, "%s%s%s", folder, folder[0] ? "/" : "", name);
    TRY(buffer_status(out));
    return SYS(access(out->data, F_OK));
}

int install_find(InstalledPart part, Buffer *out)
{
    const char *folder = parts[part].folder;
    const char *name = parts[part].name;

    char here[PATH_MAX] = {0};
    char *slash =
        readlink("/proc/self/exe", here, sizeof(here) - 1) > 0 ? strrchr(here, '/') : NULL;
    if (slash) {
        *slash = '\0';
        if (try_path(here, "", name, out) == 0)
            return 0;

        static const char *const homes[] = {"/" PERFSNAP_BINDIR, "/" PERFSNAP_SBINDIR};
        for (size_t i = 0; i < ARRAY_LEN(homes); i++)
            if (text_ends_with(here, homes[i])) {
                here[strlen(here) - strlen(homes[i])] = '\0';
                if (try_path(here, folder, name, out) == 0)
                    return 0;
                break;
            }
    }
    return try_path(PERFSNAP_PREFIX, folder, name, out);
}
