#include "daemon/processes/user.h"

#include <string.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "common/base/io.h"
#include "common/worker/sandbox.h"

#define STATUS_MAX_BYTES MIB /* holds the most groups that Linux allows */
enum { PID_NAMESPACE_MAX_DEPTH = 33 };
enum { ID_REAL, ID_EFFECTIVE, ID_SAVED, ID_FILES, ID_COUNT };

User user_nobody(void)
{
    return (User){.uid = NOBODY, .gid = NOBODY};
}

/* The kernel escapes line ends in the process's name, so no process can forge a key. */
static size_t read_numbers(const char *status, const char *key, uint32_t *out, size_t max_count)
{
    const char *at = strstr(status, key);
    if (!at)
        return 0;
    at += strlen(key);
    size_t count = 0;
    for (char *end; count < max_count; at = end) {
        at += strspn(at, " \t");
        if (*at < '0' || *at > '9')
            break;
        out[count++] = (uint32_t)strtoul(at, &end, 10);
    }
    return count;
}

int user_of_task(int task, User *out, pid_t *out_inner_pid)
{
    CLEANUP(buffer_deinit) Buffer file = {0};
    TRY(io_read_file(task, "status", STATUS_MAX_BYTES, &file));
    const char *status = buffer_text(&file);

    uint32_t uids[ID_COUNT], gids[ID_COUNT], pids[PID_NAMESPACE_MAX_DEPTH];
    size_t depth = read_numbers(status, "\nNStgid:", pids, ARRAY_LEN(pids));
    if (depth == 0)
        depth = read_numbers(status, "\nTgid:", pids, 1);
    if (depth == 0 || read_numbers(status, "\nUid:", uids, ID_COUNT) != ID_COUNT ||
        read_numbers(status, "\nGid:", gids, ID_COUNT) != ID_COUNT)
        return -EBADMSG;

    *out = (User){.uid = uids[ID_FILES], .gid = gids[ID_FILES]};
    out->group_count = read_numbers(status, "\nGroups:", out->groups, USER_MAX_GROUPS);
    if (out_inner_pid)
        *out_inner_pid = (pid_t)pids[depth - 1];
    return 0;
}

int user_read_effective(int task, uid_t *out_uid, pid_t *out_parent_pid)
{
    CLEANUP(buffer_deinit) Buffer file = {0};
    TRY(io_read_file(task, "status", STATUS_MAX_BYTES, &file));
    uint32_t uids[ID_COUNT], parent_pid;
    if (read_numbers(buffer_text(&file), "\nUid:", uids, ID_COUNT) != ID_COUNT ||
        read_numbers(buffer_text(&file), "\nPPid:", &parent_pid, 1) != 1)
        return -EBADMSG;
    *out_uid = uids[ID_EFFECTIVE];
    *out_parent_pid = (pid_t)parent_pid;
    return 0;
}

bool user_equal(const User *a, const User *b)
{
    return a->uid == b->uid && a->gid == b->gid && a->group_count == b->group_count &&
           memcmp(a->groups, b->groups, a->group_count * sizeof(*a->groups)) == 0;
}

static int change_rights(const User *user)
{
    /* libc's setgroups() would change every thread. */
    bool changed = syscall(SYS_setgroups, user->group_count, user->groups) == 0;
    setfsgid(user->gid);
    setfsuid(user->uid);
    changed = changed && (gid_t)setfsgid(-1) == user->gid && (uid_t)setfsuid(-1) == user->uid;
    TRY(sandbox_drop_capabilities());
    return !changed && user->uid != geteuid();
}

/* The kernel keeps rights for each thread, and this is the record of them. */
static _Thread_local struct {
    bool is_set;
    User user;
    int result;
} assumed;

int user_assume(const User *user)
{
    if (assumed.is_set)
        return user_equal(&assumed.user, user) ? assumed.result : -EPERM;
    assumed.is_set = true;
    assumed.user = *user;
    return assumed.result = change_rights(user);
}

bool user_get_assumed(User *out)
{
    if (assumed.is_set)
        *out = assumed.user;
    return assumed.is_set;
}
