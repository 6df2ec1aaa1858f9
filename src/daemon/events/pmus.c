#include "daemon/events/pmus.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/base/io.h"
#include "common/base/units.h"

#define DEVICES "bus/event_source/devices"

enum { CPU_LIST_MAX_BYTES = 5 * CPU_LIMIT }; /* every CPU by its own number */

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int list_entries(const Pmus *pmus, const char *path, TextList *out)
{
    struct dirent **entries = NULL;
    int count = SYS(scandirat(pmus->sys_fd, path, &entries, is_visible, versionsort));
    if (count < 0)
        return count == -ENOENT || count == -ENOTDIR || count == -EACCES ? 0 : count;

    int r = 0;
    for (int i = 0; i < count; i++) {
        if (r >= 0)
            r = text_list_add(out, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return r;
}

int pmus_list(const Pmus *pmus, TextList *out)
{
    return list_entries(pmus, DEVICES, out);
}

int pmus_list_folder(const Pmus *pmus, const char *pmu, const char *folder, TextList *out)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), DEVICES "/%s/%s", pmu, folder);
    return is_entry_name(pmu) ? list_entries(pmus, path, out) : 0;
}

int pmus_read(const Pmus *pmus, const char *pmu, const char *folder, const char *file,
              char line[PMU_LINE_BYTES])
{
    if (!is_entry_name(pmu) || !is_entry_name(file))
        return -ENOENT;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), DEVICES "/%s/%s/%s", pmu, folder, file);
    return io_read_line(pmus->sys_fd, path, line, PMU_LINE_BYTES);
}

int pmus_read_type(const Pmus *pmus, const char *pmu, uint32_t *out)
{
    char line[PMU_LINE_BYTES];
    uint64_t type;
    TRY(pmus_read(pmus, pmu, ".", "type", line));
    TRY(units_parse_number(line, 0, UINT32_MAX, &type, NULL));
    *out = (uint32_t)type;
    return 0;
}

int pmus_read_cpus(const Pmus *pmus, const char *pmu, const char *file, CpuSet *out)
{
    char line[PMU_LINE_BYTES];
    TRY(pmus_read(pmus, pmu, ".", file, line));
    return cpuset_parse(line, out, NULL);
}

int pmus_read_machine_cpus(const Pmus *pmus, const char *list, CpuSet *out)
{
    char path[64];
    snprintf(path, sizeof(path), "devices/system/cpu/%s", list);
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(pmus->sys_fd, path, CPU_LIST_MAX_BYTES, &text));
    return cpuset_parse(buffer_text(&text), out, NULL);
}

int pmus_count_cpus(const Pmus *pmus, Error *error)
{
    CpuSet possible;
    int r = pmus_read_machine_cpus(pmus, "possible", &possible);
    if (r < 0)
        return ERROR(error, r, "cannot read the list of CPUs: %m; is sysfs mounted at " SYSFS "?");
    int count = 1;
    CPUSET_FOREACH (cpu, &possible)
        count = cpu + 1;
    return count;
}

/* A core's PMU is named "cpu", or has a file "cpus". Those of sockets have "cpumask" instead. */
static int find_cores(Pmus *pmus)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(pmus_list(pmus, &names));
    for (size_t i = 0; i < names.count && pmus->core_count < CORE_KINDS_MAX; i++) {
        const char *name = names.items[i];
        CorePmu core = {0};
        if (pmus_read_cpus(pmus, name, "cpus", &core.cpus) < 0 && !text_equal(name, "cpu"))
            continue;
        if (pmus_read_type(pmus, name, &core.type) < 0)
            continue;
        snprintf(core.name, sizeof(core.name), "%s", name);
        pmus->cores[pmus->core_count++] = core;
    }
    return 0;
}

int pmus_init(Pmus *pmus, const char *sys_path, Error *error)
{
    *pmus = (Pmus){.sys_fd = SYS(open(sys_path, O_PATH | O_DIRECTORY | O_CLOEXEC))};
    int r = pmus->sys_fd < 0 ? pmus->sys_fd : find_cores(pmus);
    return r < 0 ? ERROR(error, r, "cannot read the PMUs in %s: %m", sys_path) : 0;
}

void pmus_deinit(Pmus *pmus)
{
    closep(&pmus->sys_fd);
}

void pmus_refresh(Pmus *pmus)
{
    for (size_t i = 0; i < pmus->core_count; i++) {
        CorePmu *core = &pmus->cores[i];
        CpuSet listed;
        if (pmus_read_cpus(pmus, core->name, "cpus", &listed) < 0)
            continue;
        CPUSET_FOREACH (cpu, &listed)
            cpuset_add(&core->cpus, cpu);
    }
}

const CorePmu *pmus_core_named(const Pmus *pmus, const char *name)
{
    for (size_t i = 0; i < pmus->core_count; i++)
        if (text_equal(pmus->cores[i].name, name))
            return &pmus->cores[i];
    return NULL;
}

const CorePmu *pmus_core_of_cpu(const Pmus *pmus, int cpu)
{
    for (size_t i = 0; i < pmus->core_count; i++)
        if (!pmus_are_hybrid(pmus) || cpuset_has(&pmus->cores[i].cpus, cpu))
            return &pmus->cores[i];
    return NULL;
}
