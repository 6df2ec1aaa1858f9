#include "common/worker/sandbox.h"

#include <assert.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* A sanitizer's runtime defines these. */
extern void __sanitizer_print_stack_trace(void) __attribute__((weak, visibility("default")));
extern void __lsan_do_leak_check(void) __attribute__((weak, visibility("default")));

/* clang-format off */
static const int allowed_calls[] = {
    /* descriptors */
    SCMP_SYS(read), SCMP_SYS(readv), SCMP_SYS(pread64), SCMP_SYS(recvmsg), SCMP_SYS(recvfrom),
    SCMP_SYS(write), SCMP_SYS(writev), SCMP_SYS(pwrite64), SCMP_SYS(sendmsg), SCMP_SYS(sendto),
    SCMP_SYS(lseek), SCMP_SYS(fstat), SCMP_SYS(fsync), SCMP_SYS(fdatasync), SCMP_SYS(poll),
    SCMP_SYS(ppoll), SCMP_SYS(dup), SCMP_SYS(close),
    /* memory */
    SCMP_SYS(brk), SCMP_SYS(mmap), SCMP_SYS(mremap), SCMP_SYS(munmap), SCMP_SYS(mprotect),
    SCMP_SYS(madvise), SCMP_SYS(futex), SCMP_SYS(sysinfo),
    /* the process itself */
    SCMP_SYS(clock_gettime), SCMP_SYS(gettimeofday), SCMP_SYS(clock_nanosleep),
    SCMP_SYS(getrandom), SCMP_SYS(getpid), SCMP_SYS(gettid), SCMP_SYS(getrusage),
    SCMP_SYS(sched_yield), SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask),
    SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack), SCMP_SYS(restart_syscall), SCMP_SYS(exit),
    SCMP_SYS(exit_group),
};

/* None changes a file by its path in a way that Landlock's first version would let through. */
static const int folder_calls[] = {
    SCMP_SYS(open), SCMP_SYS(openat), SCMP_SYS(mkdir), SCMP_SYS(mkdirat), SCMP_SYS(rmdir),
    SCMP_SYS(unlink), SCMP_SYS(unlinkat), SCMP_SYS(rename), SCMP_SYS(renameat),
    SCMP_SYS(renameat2), SCMP_SYS(access), SCMP_SYS(faccessat), SCMP_SYS(stat), SCMP_SYS(lstat),
    SCMP_SYS(newfstatat), SCMP_SYS(statfs), SCMP_SYS(getdents64), SCMP_SYS(ftruncate),
    SCMP_SYS(fchmod), SCMP_SYS(flock), SCMP_SYS(geteuid),
};
/* clang-format on */

#define LANDLOCK_FIRST_RIGHTS (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1) /* all of Linux 5.13 */
#define FOLDER_RIGHTS                                                                              \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_READ_DIR |  \
     LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |  \
     LANDLOCK_ACCESS_FS_REMOVE_DIR)

bool sandbox_is_sanitized(void)
{
    return __sanitizer_print_stack_trace != NULL;
}

static int drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    return (int)SYS(syscall(SYS_capset, &header, none));
}

/* Root may lack CAP_SETUID, or be alone in a user namespace. Then it only loses capabilities. */
static int leave_root(uid_t user, gid_t group)
{
    if (geteuid() != 0)
        return 0;
    int r = SYS(setgroups(0, NULL));
    if (r == 0)
        r = SYS(setresgid(group, group, group));
    if (r == 0)
        r = SYS(setresuid(user, user, user));
    return r == -EPERM || r == -EINVAL ? 0 : r;
}

static int drop_privileges(int folder_fd)
{
    struct stat folder = {.st_uid = NOBODY, .st_gid = NOBODY};
    if (folder_fd >= 0)
        TRY(SYS(fstat(folder_fd, &folder)));
    TRY(leave_root(folder.st_uid, folder.st_gid));
    TRY(drop_capabilities());
    TRY(SYS(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)));
    return SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
}

/* A kernel may lack Landlock or have it switched off, and a container's filter may refuse it. */
static int confine_to(int folder_fd)
{
    TRY(SYS(fchdir(folder_fd)));
    struct landlock_ruleset_attr handled = {.handled_access_fs = LANDLOCK_FIRST_RIGHTS};
    AUTO_CLOSE int rules =
        (int)SYS(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0));
    if (rules == -ENOSYS || rules == -EOPNOTSUPP || rules == -EPERM)
        return 0;
    struct landlock_path_beneath_attr below = {FOLDER_RIGHTS, folder_fd};
    TRY(rules);
    TRY(SYS(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &below, 0)));
    return (int)SYS(syscall(SYS_landlock_restrict_self, rules, 0));
}

/* RLIMIT_DATA leaves out read-only mappings, so a file of any size can still be mapped. */
static int limit_memory(size_t bytes)
{
    if (sandbox_is_sanitized())
        return 0;
    struct rlimit limit;
    TRY(SYS(getrlimit(RLIMIT_DATA, &limit)));
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, bytes);
    return SYS(setrlimit(RLIMIT_DATA, &limit));
}

static int allow_if(scmp_filter_ctx filter, int call, unsigned argument, uint64_t value)
{
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1,
                            SCMP_CMP(argument, SCMP_CMP_EQ, value));
}

static int allow_folder_calls(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < ARRAY_LEN(folder_calls); i++)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, folder_calls[i], 0));
    return allow_if(filter, SCMP_SYS(fcntl), 1, F_SETFD); /* fdopendir() */
}

static int load_rules(scmp_filter_ctx filter, bool has_folder)
{
    for (size_t i = 0; i < ARRAY_LEN(allowed_calls); i++)
        TRY(seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0));
    if (has_folder)
        TRY(allow_folder_calls(filter));
    else
        TRY(allow_if(filter, SCMP_SYS(newfstatat), 3, AT_EMPTY_PATH)); /* glibc's fstat() */
    TRY(allow_if(filter, SCMP_SYS(fcntl), 1, F_GETFD));
    TRY(allow_if(filter, SCMP_SYS(fcntl), 1, F_GETFL));
    TRY(allow_if(filter, SCMP_SYS(tgkill), 0, (uint64_t)getpid())); /* abort() */
    return seccomp_load(filter);
}

static int filter_calls(bool has_folder)
{
    scmp_filter_ctx filter = TRY_ALLOC(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    int r = load_rules(filter, has_folder);
    seccomp_release(filter);
    return r;
}

/* `folder_fd` is -1 for none. */
static int enter(int folder_fd, size_t memory_bytes, Error *error)
{
    /* The check needs ptrace() and /proc, and runs only once: now, and so not at exit. */
    if (__lsan_do_leak_check)
        __lsan_do_leak_check();

    int r = drop_privileges(folder_fd);
    if (r < 0)
        return ERROR(error, r, "cannot give up privileges: %m");
    r = folder_fd < 0 ? 0 : confine_to(folder_fd);
    if (r < 0)
        return ERROR(error, r, "cannot keep to the folder: %m");
    r = limit_memory(memory_bytes);
    if (r < 0)
        return ERROR(error, r, "cannot limit memory: %m");
    r = filter_calls(folder_fd >= 0);
    if (r < 0)
        return ERROR(error, r, "cannot filter system calls: %m; the kernel must have seccomp");
    return 0;
}

int sandbox_enter(size_t memory_bytes, Error *error)
{
    return enter(-1, memory_bytes, error);
}

int sandbox_enter_folder(int folder_fd, size_t memory_bytes, Error *error)
{
    assert(folder_fd >= 0);
    return enter(folder_fd, memory_bytes, error);
}
