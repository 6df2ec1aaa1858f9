/* The rights with which a process opens files. */
#pragma once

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

bool user_equal(const User *a, const User *b);

/* `task` is a folder of /proc. `out_inner_pid` gets the pid that the process knows itself by. */
int user_of_task(int task, User *out, pid_t *out_inner_pid);

/* The effective user of the task with this folder of /proc, and the pid of its parent. */
int user_read_effective(int task, uid_t *out_uid, pid_t *out_parent_pid);

/*
 * Gives the calling thread the user's rights and no capabilities, for the rest of its life. Returns
 * 1 if it had to keep the daemon's own user or groups, which may see more than `user` does. A later
 * call gives the same result for the same user, and -EPERM for any other.
 */
int user_assume(const User *user);

/* Whether the calling thread has called user_assume(), and for whom. */
bool user_get_assumed(User *out);
