/* Tells the mount that shows all of the machine's cgroups, whatever the cgroup namespace hides. */
#pragma once

#include <linux/magic.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#define FIRST_CGROUP_NAMESPACE_INODE 0xEFFFFFFBU /* PROC_CGROUP_INIT_INO */

enum { CGROUP_ROOT_INODE = 1 }; /* of the machine's root cgroup, in every hierarchy */

/* Inside a cgroup namespace, mountinfo gives the root of such a mount as `/../..` or the like. */
static inline bool cgroup_mount_is_whole_v2(const char *mount_point)
{
    struct statfs file_system;
    struct stat status;
    return statfs(mount_point, &file_system) == 0 && file_system.f_type == CGROUP2_SUPER_MAGIC &&
           stat(mount_point, &status) == 0 && status.st_ino == CGROUP_ROOT_INODE;
}
