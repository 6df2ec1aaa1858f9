#include "cli/output/advice.h"

#include <fcntl.h>

#include "common/base/io.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"

#define DPKG_LISTS "/var/lib/dpkg/info"
/* Several times the longest in Debian. A longer list is skipped. */
#define LIST_MAX_BYTES (16 * MIB)

static const struct {
    const char *module;
    const char *advice;
} fixed_advice[] = {
    {MODULE_JIT, "have the runtime write /tmp/perf-PID.map: node --perf-basic-prof, "
                 "jcmd PID Compiler.perfmap, python3 -X perf, DOTNET_PerfMapEnabled=1"},
    {MODULE_VDSO, "nothing to install: the kernel strips the vdso's inner functions"},
    {NAME_UNKNOWN, "nothing to install: no mapping was known at these addresses"},
    {NAME_OVERFLOW, "raise the daemon's memory cap"},
};

/* The packages whose debug files are not in PACKAGE-dbgsym. */
static const struct {
    const char *prefix;
    const char *debug_package;
} irregular_packages[] = {
    {"libc6", "libc6-dbg"},
    {"python3.", "python3-dbg"},
    {"libpython3.", "python3-dbg"},
};

/* With a merged /usr, a package may list a file under either of its two paths. */
static bool list_has(const Buffer *list, const char *path)
{
    const char *short_path = text_after(path, "/usr/") ? path + strlen("/usr") : path;
    const char *text = buffer_text(list);
    for (const char *at = text; (at = strstr(at, short_path)); at++) {
        const char *before = memrchr(text, '\n', (size_t)(at - text));
        const char *line = before ? before + 1 : text;
        if (at[strlen(short_path)] == '\n' && (at == line || at == text_after(line, "/usr")))
            return true;
    }
    return false;
}

static bool find_package(const char *path, Buffer *out)
{
    CLEANUP(closedirp) DIR *folder = opendir(DPKG_LISTS);
    CLEANUP(buffer_deinit) Buffer list = {0};
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        buffer_truncate(&list, 0);
        if (text_ends_with(name, ".list") &&
            io_read_file(dirfd(folder), name, LIST_MAX_BYTES, &list) == 0 &&
            list_has(&list, path)) {
            buffer_append(out, name, MIN(strcspn(name, ":"), strlen(name) - strlen(".list")));
            return !out->failed;
        }
    }
    return false;
}

bool advice_debug_package(const char *module, const char *build_id, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer package = {0};
    if (module[0] != '/' || !build_id || build_id[0] == '\0' || !find_package(module, &package))
        return false;
    for (size_t i = 0; i < ARRAY_LEN(irregular_packages); i++)
        if (text_after(package.data, irregular_packages[i].prefix)) {
            buffer_append_text(out, irregular_packages[i].debug_package);
            return true;
        }
    buffer_printf(out, "%s-dbgsym", package.data);
    return true;
}

void advice_for_module(const char *module, const char *build_id, Buffer *out)
{
    for (size_t i = 0; i < ARRAY_LEN(fixed_advice); i++)
        if (text_equal(module, fixed_advice[i].module)) {
            buffer_append_text(out, fixed_advice[i].advice);
            return;
        }

    CLEANUP(buffer_deinit) Buffer package = {0};
    bool has_build_id = build_id && build_id[0] != '\0';
    if (text_equal(module, MODULE_KERNEL) && !has_build_id) /* it is read only after kallsyms */
        buffer_append_text(out, "give the daemon CAP_SYSLOG and keep kernel.kptr_restrict below 2");
    else if (module[0] != '/')
        buffer_append_text(out, "nothing to install: this code has no file");
    else if (!has_build_id)
        buffer_append_text(out, "keep the file readable and unchanged while it runs, and link it "
                                "with its symbols or with -Wl,--build-id");
    else if (advice_debug_package(module, build_id, &package))
        buffer_printf(out, "install %s%s", buffer_text(&package),
                      text_ends_with(buffer_text(&package), "-dbgsym")
                          ? " from the distribution's debug archive"
                          : "");
    else
        buffer_printf(out,
                      "put its debug file (build ID %s) in a DebugDirectory=, or run "
                      "perfsnap symbolize",
                      build_id);
}
