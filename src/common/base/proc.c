#include "common/base/proc.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "common/base/io.h"

/* The fields of /proc/PID/stat, as proc(5) counts them. */
enum { FIELD_PARENT = 4, FIELD_FLAGS = 9, FIELD_THREADS = 20, FIELD_STARTED = 22 };
enum { FLAG_EXITING = 0x4, FLAG_FORKNOEXEC = 0x40, FLAG_KTHREAD = 0x200000 }; /* the kernel's PF_ */

int proc_read_stat(pid_t pid, pid_t tid, ProcStat *out)
{
    char path[sizeof("/proc/-2147483648/task/-2147483648/stat")];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, tid);
    CLEANUP(buffer_deinit) Buffer text = {0};
    TRY(io_read_file(AT_FDCWD, path, 4 * KIB, &text));

    /* The line is `PID (NAME) STATE ...`, and the name may hold anything, brackets too. */
    const char *name = strchr(buffer_text(&text), '(');
    const char *name_end = strrchr(buffer_text(&text), ')');
    if (!name || !name_end || name_end < name || strlen(name_end) < strlen(") R"))
        return -EBADMSG;

    uint64_t fields[FIELD_STARTED + 1];
    char *next = (char *)name_end + strlen(") R");
    for (int field = FIELD_PARENT; field <= FIELD_STARTED; field++)
        fields[field] = strtoull(next, &next, 10);
    *out = (ProcStat){.state = name_end[2],
                      .is_exiting = fields[FIELD_FLAGS] & FLAG_EXITING,
                      .is_kernel_thread = fields[FIELD_FLAGS] & FLAG_KTHREAD,
                      .is_fork = fields[FIELD_FLAGS] & FLAG_FORKNOEXEC,
                      .parent_pid = (pid_t)fields[FIELD_PARENT],
                      .thread_count = fields[FIELD_THREADS],
                      .start_ticks = fields[FIELD_STARTED]};
    snprintf(out->name, sizeof(out->name), "%.*s", (int)(name_end - name - 1), name + 1);
    return 0;
}

pid_t proc_next_pid(DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            return (pid_t)pid;
    }
    return 0;
}
