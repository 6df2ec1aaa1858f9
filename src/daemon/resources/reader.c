#include "daemon/resources/reader.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/io.h"

#define PROC_FILE_MAX_BYTES (64 * MIB)

enum {
    /* Files stay open up to this number and this part of the limit. Each holds a page. */
    KEPT_FILES_MAX = 2048,
    KEPT_FILES_SHARE = 16,
    FILTERED_PROCESSES_MAX = 256, /* read where a filter may yet take out the largest */
};

struct ResourceReader {
    TextList include, exclude;
    bool has_baseline;
    Usage machine; /* its totals */
    KeptFiles files;
    Hierarchies hierarchies;
    ResidentMemory resident;
};

void resource_reading_deinit(ResourceReading *reading)
{
    resident_processes_deinit(&reading->processes);
    cgroup_usage_deinit(&reading->cgroups);
}

static void forget_baseline(ResourceReader *reader)
{
    hierarchies_deinit(&reader->hierarchies);
    resident_memory_deinit(&reader->resident);
    reader->has_baseline = false;
}

void resource_reader_free(ResourceReader *reader)
{
    if (!reader)
        return;
    forget_baseline(reader);
    text_list_deinit(&reader->include);
    text_list_deinit(&reader->exclude);
    free(reader);
}

DEFINE_CLEANUP(ResourceReader, resource_reader_free)

int resource_reader_new(ResourceReader **out, const RecordingOptions *options)
{
    CLEANUP(resource_reader_freep) ResourceReader *reader = TRY_ALLOC(calloc(1, sizeof(*reader)));
    TRY(text_list_add_all(&reader->include, &options->include));
    TRY(text_list_add_all(&reader->exclude, &options->exclude));
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    reader->files.spare_descriptors = MIN(limit.rlim_cur / KEPT_FILES_SHARE, KEPT_FILES_MAX);
    *out = TAKE(reader);
    return 0;
}

static int start_afresh(ResourceReader *reader)
{
    reader->hierarchies =
        (Hierarchies){&reader->include, &reader->exclude, .files = &reader->files};
    reader->resident = (ResidentMemory){.files = &reader->files};
    CLEANUP(buffer_deinit) Buffer mounts = {0};
    TRY(io_read_file(AT_FDCWD, "/proc/self/mountinfo", PROC_FILE_MAX_BYTES, &mounts));
    return hierarchies_find(&reader->hierarchies, mounts.data);
}

static void read_machine(ResourceReader *reader, Usage *out)
{
    Totals now = {0};
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (const AccountingFile *file = machine_files; file->name; file++) {
        char path[32];
        snprintf(path, sizeof(path), "/proc/%s", file->name);
        buffer_truncate(&text, 0);
        if (io_read_file(AT_FDCWD, path, PROC_FILE_MAX_BYTES, &text) == 0)
            file->parse(buffer_text(&text), &now);
    }
    if (reader->has_baseline)
        *out = accounting_between(&reader->machine, BASELINE_PARTIAL, &now.usage);
    reader->machine = now.usage;
}

static int read_all(ResourceReader *reader, ResourceReading *reading)
{
    if (!reader->has_baseline)
        TRY(start_afresh(reader));
    reading->read_ns = monotonic_ns();
    read_machine(reader, &reading->machine);
    TRY(hierarchies_read(&reader->hierarchies, &reading->machine, &reading->cgroups));
    bool is_filtered = reader->include.count + reader->exclude.count > 0;
    return resident_memory_read(&reader->resident, &reading->processes,
                                is_filtered ? FILTERED_PROCESSES_MAX : LARGE_PROCESSES_MAX);
}

int resource_reader_read(ResourceReader *reader, ResourceReading *reading)
{
    uint64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int r = read_all(reader, reading);
    reader->has_baseline = true;
    if (r < 0) {
        forget_baseline(reader);
        resource_reading_deinit(reading);
        *reading = (ResourceReading){.read_ns = monotonic_ns()};
    }
    reading->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    return r;
}
