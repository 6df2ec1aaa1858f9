#include "daemon/processes/user.h"

#include <assert.h>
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

/* libc's setgroups() would change every thread. */
static int set_groups(size_t count, const gid_t *groups)
{
    return (int)SYS(syscall(SYS_setgroups, count, groups));
}

static bool set_file_ids(uid_t uid, gid_t gid)
{
    setfsgid(gid);
    setfsuid(uid);
    return (gid_t)setfsgid(-1) == gid && (uid_t)setfsuid(-1) == uid;
}

static int save_rights(SavedRights *out)
{
    int count = TRY(SYS(getgroups(0, NULL)));
    out->groups = TRY_ALLOC(calloc((size_t)count + 1, sizeof(*out->groups)));
    out->group_count = (size_t)TRY(SYS(getgroups(count, out->groups)));
    out->capabilities = TRY_ALLOC(cap_get_proc());
    return 0;
}

/* Despite its name, cap_set_proc() changes the calling thread alone. */
static int lower_capabilities(cap_t own)
{
    cap_t lowered = TRY_ALLOC(cap_dup(own));
    int r = SYS(cap_clear_flag(lowered, CAP_EFFECTIVE)) ?: SYS(cap_set_proc(lowered));
    cap_free(lowered);
    return r;
}

int user_assume(const User *user, SavedRights *saved)
{
    assert(!saved->groups);
    TRY(save_rights(saved));
    saved->has_changed_groups = set_groups(user->group_count, user->groups) == 0;
    bool has_changed = set_file_ids(user->uid, user->gid) && saved->has_changed_groups;
    TRY(lower_capabilities(saved->capabilities));
    return !has_changed && user->uid != geteuid();
}

/* The ids come first, as changing them changes the effective capabilities too. */
static int put_back(const SavedRights *saved)
{
    if (!set_file_ids(geteuid(), getegid()))
        return -EPERM;
    TRY(SYS(cap_set_proc(saved->capabilities)));
    return saved->has_changed_groups ? set_groups(saved->group_count, saved->groups) : 0;
}

int user_restore(SavedRights *saved)
{
    int r = saved->capabilities ? put_back(saved) : 0;
    cap_free(saved->capabilities);
    free(saved->groups);
    *saved = (SavedRights){0};
    return r;
}
