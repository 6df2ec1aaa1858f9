#include "daemon/counters/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/disk.h"
#include "common/base/io.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#define MAGIC "perfsnap-counters "
#define VERSION "1"
#define DISABLED " disabled "

enum { STATE_MAX_BYTES = 128 * CPU_LIMIT }; /* the longest line, for every CPU */

void counter_state_format(const CounterTable *table, Buffer *out)
{
    buffer_append_text(out, MAGIC VERSION "\n");
    for (int cpu = 0; cpu < table->cpu_count; cpu++) {
        if (table->cpus[cpu].disabled == 0)
            continue;
        buffer_printf(out, "cpu %d" DISABLED, cpu);
        cpuset_format(&(CpuSet){{table->cpus[cpu].disabled}}, out);
        buffer_append_byte(out, '\n');
    }
    buffer_append_text(out, "end\n");
}

static bool parse_cpu_line(CounterTable *table, char *line)
{
    char *middle = strstr(line, DISABLED);
    if (!middle)
        return false;
    *middle = '\0';

    const char *number = text_after(line, "cpu ");
    uint64_t cpu;
    CpuSet numbers;
    if (!number || units_parse_number(number, 0, CPU_LIMIT - 1, &cpu, NULL) < 0 ||
        cpuset_parse(middle + strlen(DISABLED), &numbers, NULL) < 0 ||
        cpuset_next(&numbers, COUNTER_LIMIT) >= 0)
        return false;
    if (cpu < (uint64_t)table->cpu_count)
        table->cpus[cpu].disabled |= numbers.words[0];
    return true;
}

static int parse_lines(CounterTable *table, char *text, Error *error)
{
    char *rest = NULL;
    const char *version = text_after(strtok_r(text, "\r\n", &rest) ?: "", MAGIC);
    if (!version)
        return ERROR(error, -EBADMSG, "it does not start with \"" MAGIC VERSION "\"");
    if (!text_equal(version, VERSION))
        return ERROR(error, -EBADMSG, "it has version %.20s, and only " VERSION " is known",
                     version);

    for (char *line; (line = strtok_r(NULL, "\r\n", &rest));) {
        if (text_equal(line, "end") && rest[strspn(rest, "\r\n")] == '\0')
            return 0;
        if (!parse_cpu_line(table, line))
            return ERROR(error, -EBADMSG, "it has a line that starts \"%.40s\"", line);
    }
    return ERROR(error, -EBADMSG, "it is cut short");
}

int counter_state_parse(CounterTable *table, const char *text, size_t size, Error *error)
{
    AUTO_FREE char *copy = TRY_ALLOC(strndup(text, size));
    int r = parse_lines(table, copy, error);
    for (int cpu = 0; cpu < table->cpu_count && r < 0; cpu++)
        table->cpus[cpu].disabled = 0;
    return r;
}

int counter_state_save(const Buffer *text, int dir_fd)
{
    AUTO_CLOSE int folder_fd = TRY(SYS(openat(dir_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    TRY(disk_replace(dir_fd, COUNTER_STATE_FILE, text, 0640, true));
    /* The new file is what a restart would read now, so this can no longer be a failure. */
    if (fsync(folder_fd) < 0)
        log_warning(negative_errno(), "the counters' state may not survive a power cut: %m");
    return 0;
}

static int set_aside(int dir_fd, const char *cause)
{
    char name[64];
    snprintf(name, sizeof(name), COUNTER_STATE_FILE ".damaged-%" PRIu64, realtime_ns() / NS_PER_MS);
    TRY(SYS(renameat(dir_fd, COUNTER_STATE_FILE, dir_fd, name)));
    log_warning(0,
                "the state file \"" COUNTER_STATE_FILE "\" is damaged (%s) and was set aside as "
                "\"%s\"; every counter is enabled, so disable again those that you need",
                cause, name);
    return 0;
}

int counter_state_load(CounterTable *table, int dir_fd, Error *error)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    Error cause = {0};
    int r = io_read_file(dir_fd, COUNTER_STATE_FILE, STATE_MAX_BYTES, &text);
    if (r == -ENOENT)
        return 0;
    if (r >= 0)
        r = counter_state_parse(table, buffer_text(&text), text.size, &cause);
    if (r == -EBADMSG || r == -EFBIG || r == -EISDIR || r == -EIO)
        r = set_aside(dir_fd, error_text(&cause, r));
    if (r < 0)
        return ERROR(error, r, "cannot read \"" COUNTER_STATE_FILE "\" in the state folder: %m");
    return 0;
}
