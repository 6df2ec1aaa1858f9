/* The rights with which a process opens files. */
#pragma once

#include <sys/capability.h>
#include <sys/types.h>

#include "common/base/macro.h"

enum { USER_MAX_GROUPS = 32 }; /* the rights of further groups go unused */

typedef struct User {
    uid_t uid;
    gid_t gid;
    size_t group_count;
    gid_t groups[USER_MAX_GROUPS];
} User;

/* Stands in for the user of a process that has gone. */
User user_nobody(void);

/* `task` is a folder of /proc. `out_inner_pid` gets the pid that the process knows itself by. */
int user_of_task(int task, User *out, pid_t *out_inner_pid);

/* The effective user of the task with this folder of /proc, and the pid of its parent. */
int user_read_effective(int task, uid_t *out_uid, pid_t *out_parent_pid);

/* A thread's own rights, while it has a user's. All zeros is none. */
typedef struct SavedRights {
    cap_t capabilities;
    bool has_changed_groups;
    size_t group_count;
    gid_t *groups;
} SavedRights;

/*
 * Gives the calling thread the user's rights to files, and no effective capabilities. Returns 1 if
 * it had to keep the daemon's own user or groups, which may see more than `user` does. Even if it
 * fails, user_restore() must follow.
 */
int user_assume(const User *user, SavedRights *saved);

/* Gives the thread its saved rights back, if any. After a failure it is fit for nothing. */
int user_restore(SavedRights *saved);
