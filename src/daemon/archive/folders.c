#include "daemon/archive/folders.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>

#include "common/base/disk.h"
#include "common/base/log.h"
#include "common/spool/snapshot-name.h"

enum { DAMAGED_MAX_FILES = 16 }; /* enough to study; beyond it the oldest goes */

void folders_deinit(Folders *folders)
{
    free(folders->path);
    closep(&folders->state_fd);
    closep(&folders->snapshots_fd);
    closep(&folders->spool_fd);
    closep(&folders->lock_fd);
    *folders = FOLDERS_CLOSED;
}

static int open_folder(int dir_fd, const char *name)
{
    return SYS(openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

static int open_subfolder(int state_fd, const char *name)
{
    if (mkdirat(state_fd, name, 0700) < 0 && errno != EEXIST)
        return negative_errno();
    return open_folder(state_fd, name);
}

/* With the set-group-ID bit, new files get the group after the daemon has given CAP_CHOWN up. */
static int open_to_group(int fd, gid_t group)
{
    if (group == (gid_t)-1)
        return -ENOENT;
    TRY(SYS(fchown(fd, (uid_t)-1, group)));
    return SYS(fchmod(fd, group == getegid() ? 0750 : S_ISGID | 0750));
}

/* Gives the files to a new group, and for a `depth` above 0 those in the subfolders too. */
static int pass_to_group(int fd, gid_t group, int depth)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(disk_list(fd, &names));
    VEC_FOREACH (name, &names) {
        AUTO_CLOSE int subfolder_fd = depth > 0 ? open_folder(fd, *name) : -1;
        TRY(subfolder_fd >= 0 ? pass_to_group(subfolder_fd, group, depth - 1)
                              : SYS(fchownat(fd, *name, (uid_t)-1, group, AT_SYMLINK_NOFOLLOW)));
    }
    return open_to_group(fd, group);
}

/* Unlike snapshots, the history's files are written for long, so they follow a change of Group=. */
static int share_history(const Folders *folders)
{
    AUTO_CLOSE int fd = open_folder(folders->state_fd, "history");
    if (fd == -ENOENT)
        return 0;
    struct stat status;
    TRY(SYS(fstat(TRY(fd), &status)));
    if (folders->group == (gid_t)-1)
        return SYS(fchmod(fd, 0700));
    return status.st_gid == folders->group ? open_to_group(fd, folders->group)
                                           : pass_to_group(fd, folders->group, 1);
}

static int set_up(Folders *folders, const char *path, gid_t group)
{
    bool made = TRY(disk_make_folders(path, 0700));
    folders->path = realpath(path, NULL);
    if (!folders->path)
        return negative_errno();
    folders->state_fd = TRY(SYS(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    folders->lock_fd = TRY(disk_lock(folders->state_fd, "lock"));
    folders->spool_fd = TRY(open_subfolder(folders->state_fd, "spool"));
    folders->snapshots_fd = TRY(open_subfolder(folders->state_fd, "snapshots"));
    TRY(SYS(fchmod(folders->spool_fd, 0700)));

    /* An ordinary user's daemon may not be in the group, and then shares nothing. */
    folders->snapshot_mode = 0600;
    folders->group = (gid_t)-1;
    int r = open_to_group(folders->snapshots_fd, group);
    if (r < 0 && r != -ENOENT)
        log_warning(
            r,
            "group %u cannot read the snapshots, as they cannot be given to it: %m; run the daemon in that group, as the unit's Group= does",
            group);
    if (r < 0)
        return SYS(fchmod(folders->snapshots_fd, 0700));
    folders->snapshot_mode = 0640;
    folders->group = group;
    return made ? open_to_group(folders->state_fd, group) : 0;
}

int folders_open(Folders *folders, const char *path, gid_t group, Error *error)
{
    int r = set_up(folders, path, group);
    if (r == -EWOULDBLOCK)
        return ERROR(error, -EBUSY,
                     "another daemon already uses %s; stop it, or choose another --state-dir",
                     path);
    if (r < 0)
        return ERROR(error, r, "cannot use %s: %m; %schoose another --state-dir", path,
                     disk_hint(r));
    r = share_history(folders);
    if (r < 0)
        log_warning(r, "cannot set the group and mode of %s/history: %m", folders->path);
    return 0;
}

/* CAP_CHOWN is gone by now, but an owner may give a folder to the group that it acts as. */
static void restore_access(int fd, const char *name, gid_t group)
{
    gid_t own_group = (gid_t)setfsgid(group);
    int r = group == (gid_t)-1 ? SYS(fchmod(fd, 0700)) : open_to_group(fd, group);
    setfsgid(own_group);
    if (r < 0)
        log_warning(r, "cannot set the group and mode of the new folder %s: %m", name);
}

/* Returns 1 if it is another folder now. */
static int renew_state_folder(const Folders *folders)
{
    bool made = TRY(disk_make_folders(folders->path, 0700));
    AUTO_CLOSE int fd = TRY(SYS(open(folders->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)));
    if (made)
        restore_access(fd, folders->path, folders->group);
    bool unlocked = !disk_is_same_file(fd, "lock", folders->lock_fd);
    if (unlocked) {
        AUTO_CLOSE int lock_fd = TRY(disk_lock(fd, "lock"));
        TRY(SYS(dup3(lock_fd, folders->lock_fd, O_CLOEXEC)));
    }
    if (disk_is_same_file(fd, ".", folders->state_fd))
        return unlocked;
    TRY(SYS(dup3(fd, folders->state_fd, O_CLOEXEC)));
    log_warning(0, "%s was removed, moved or replaced; going on in a new one", folders->path);
    return 1;
}

/* Returns 1 if it is another folder now. */
static int renew_subfolder(const Folders *folders, const char *name, int fd, gid_t group)
{
    if (disk_is_same_file(folders->state_fd, name, fd))
        return 0;
    /* One that another user made may be closed to the daemon. This fails unless it is empty. */
    unlinkat(folders->state_fd, name, AT_REMOVEDIR);
    AUTO_CLOSE int new_fd = TRY(open_subfolder(folders->state_fd, name));
    restore_access(new_fd, name, group);
    TRY(SYS(dup3(new_fd, fd, O_CLOEXEC)));
    log_warning(0, "%s/%s was removed, moved or replaced; going on in a new one", folders->path,
                name);
    return 1;
}

/* The windows that wait in a folder that was moved away come along. */
static int renew_spool_folder(const Folders *folders)
{
    AUTO_CLOSE int old_fd = TRY(SYS(fcntl(folders->spool_fd, F_DUPFD_CLOEXEC, 0)));
    if (!TRY(renew_subfolder(folders, "spool", folders->spool_fd, (gid_t)-1)))
        return 0;
    CLEANUP(text_list_deinit) TextList names = {0};
    if (disk_list(old_fd, &names) == 0)
        VEC_FOREACH (name, &names)
            if (spool_name_parse(*name, &(uint64_t){0}) >= 0)
                renameat2(old_fd, *name, folders->spool_fd, *name, RENAME_NOREPLACE);
    return 1;
}

static int renew_all(const Folders *folders)
{
    int changed = TRY(renew_state_folder(folders));
    changed |= TRY(renew_spool_folder(folders));
    return changed |
           TRY(renew_subfolder(folders, "snapshots", folders->snapshots_fd, folders->group));
}

int folders_renew(const Folders *folders, Error *error)
{
    int r = renew_all(folders);
    if (r == -EWOULDBLOCK)
        return ERROR(error, -EBUSY, "another daemon now uses %s; stop one of the two",
                     folders->path);
    if (r < 0)
        return ERROR(
            error, r,
            "cannot make the folders of %s again: %m; clear the way, or restart the daemon",
            folders->path);
    return r;
}

/* Root makes it as the state folder's owner, so that the service can go on with it later. */
static int make_history(const Folders *folders)
{
    struct stat state;
    TRY(SYS(fstat(folders->state_fd, &state)));
    uid_t own_user = (uid_t)setfsuid(geteuid() == 0 ? state.st_uid : geteuid());
    int fd = open_subfolder(folders->state_fd, "history");
    if (fd >= 0)
        restore_access(fd, "history", folders->group);
    setfsuid(own_user);
    fsync(folders->state_fd);
    return fd;
}

int folders_open_history(const Folders *folders, bool *out_made)
{
    int fd = open_folder(folders->state_fd, "history");
    if (fd != -ENOENT || !out_made)
        return fd;
    fd = make_history(folders);
    *out_made = fd >= 0;
    return fd;
}

static void make_room_among_damaged(int damaged_fd)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    if (disk_list(damaged_fd, &names) < 0 || names.count < DAMAGED_MAX_FILES)
        return;
    const char *oldest = NULL;
    time_t oldest_time = 0;
    VEC_FOREACH (name, &names) {
        struct stat status;
        if (fstatat(damaged_fd, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (!oldest || status.st_ctime < oldest_time)) {
            oldest = *name;
            oldest_time = status.st_ctime;
        }
    }
    if (oldest)
        unlinkat(damaged_fd, oldest, 0);
}

static int move_to_damaged(const Folders *folders, int dir_fd, const char *name)
{
    AUTO_CLOSE int damaged_fd = TRY(open_subfolder(folders->state_fd, "damaged"));
    make_room_among_damaged(damaged_fd);
    return SYS(renameat(dir_fd, name, damaged_fd, name));
}

void folders_set_aside(const Folders *folders, int dir_fd, const char *name, const char *cause)
{
    int r = move_to_damaged(folders, dir_fd, name);
    if (r < 0)
        log_error(r, "%s is damaged (%s), and cannot be set aside: %m", name, cause);
    else
        log_error(0, "%s is damaged (%s), and was set aside as %s/damaged/%s", name, cause,
                  folders->path, name);
}
