#include "daemon/windows/heading.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "common/base/io.h"
#include "common/spool/format.h"

/* A container or an unfinished image may have none, or a word in its place. */
static void read_id(const char *path, char *id, size_t id_bytes)
{
    if (io_read_line(AT_FDCWD, path, id, id_bytes) < 0 ||
        id[strspn(id, "0123456789abcdef-")] != '\0')
        id[0] = '\0';
}

int heading_init(Heading *heading, const RecordingOptions *options, const EventInfo *events,
                 size_t event_count)
{
    *heading = (Heading){.bytes = options->bytes};
    read_id("/etc/machine-id", heading->machine_id, sizeof(heading->machine_id));
    read_id("/proc/sys/kernel/random/boot_id", heading->boot_id, sizeof(heading->boot_id));

    Buffer *out = &heading->records;
    VEC_FOREACH (label, &options->labels) {
        size_t key_length = strcspn(*label, "=");
        buffer_put_number(out, SPOOL_LABEL);
        buffer_put_blob(out, *label, key_length);
        buffer_put_text(out, *label + key_length + ((*label)[key_length] != '\0'));
    }
    for (size_t i = 0; i < event_count; i++) {
        buffer_put_number(out, SPOOL_EVENT);
        buffer_put_text(out, events[i].name);
        buffer_put_text(out, events[i].unit);
        BUFFER_PUT_NUMBERS(out, events[i].frequency_hz, events[i].period);
    }
    return buffer_status(out);
}

void heading_deinit(Heading *heading)
{
    buffer_deinit(&heading->records);
}

void heading_write(const Heading *heading, uint64_t sequence, uint64_t start_ns, Buffer *out)
{
    /* Asked each time, as a host often gets its name only after the daemon has started. */
    struct utsname system = {0};
    uname(&system);

    BUFFER_PUT_NUMBERS(out, SPOOL_ORIGIN, sequence, start_ns, heading->bytes);
    buffer_put_text(out, system.nodename);
    buffer_put_text(out, heading->machine_id);
    buffer_put_text(out, heading->boot_id);
    buffer_put_text(out, system.release);
    buffer_put_text(out, system.machine);
    buffer_append(out, heading->records.data, heading->records.size);
}
