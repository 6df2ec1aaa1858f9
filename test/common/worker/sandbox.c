#include <fcntl.h>
#include <linux/landlock.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/worker/sandbox.h"
#include "support/unit.h"

#define MEMORY_BYTES (64 * MIB)

#define REFUSED(call) ((call) == -1 && errno == EPERM)

/* Runs `holds` in a confined child. */
static void assert_confined(bool (*holds)(void))
{
    pid_t child = OK(SYS(fork()));
    if (child == 0)
        _exit(sandbox_enter(MEMORY_BYTES, NULL) == 0 && holds() ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    OK(SYS(waitpid(child, &status, 0)));
    ck_assert_int_eq(status, 0);
}

static bool touches_no_file(void)
{
    struct stat status;
    return REFUSED(open("/", O_RDONLY)) && REFUSED(stat("/", &status)) && REFUSED(chdir("/")) &&
           fstat(STDERR_FILENO, &status) == 0;
}

static bool makes_no_socket(void)
{
    return REFUSED(socket(AF_INET, SOCK_DGRAM, 0)) && REFUSED(socket(AF_UNIX, SOCK_STREAM, 0));
}

static bool touches_no_process(void)
{
    char *const nothing[] = {NULL};
    return REFUSED(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) &&
           REFUSED(syscall(SYS_execve, "/bin/false", nothing, nothing)) &&
           REFUSED(kill(getpid(), 0)) && REFUSED(ptrace(PTRACE_TRACEME, 0, NULL, NULL)) &&
           REFUSED(fcntl(STDERR_FILENO, F_SETOWN, getpid()));
}

static bool keeps_to_its_memory(void)
{
    struct rlimit none = {RLIM_INFINITY, RLIM_INFINITY};
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    bool is_limited = mmap(NULL, MEMORY_BYTES, PROT_WRITE, flags, -1, 0) == MAP_FAILED;
    return REFUSED(setrlimit(RLIMIT_DATA, &none)) && is_limited != sandbox_is_sanitized() &&
           mmap(NULL, 2 * MEMORY_BYTES, PROT_READ, flags, -1, 0) != MAP_FAILED;
}

START_TEST(a_worker_can_only_compute)
{
    assert_confined(touches_no_file);
    assert_confined(makes_no_socket);
    assert_confined(touches_no_process);
    assert_confined(keeps_to_its_memory);
}
END_TEST

static bool makes_file(const char *path)
{
    return open(path, O_WRONLY | O_CREAT, 0600) >= 0;
}

static bool keeps_its_folder(void)
{
    return mkdir("host", 0700) == 0 && makes_file("host/a") && rename("host/a", "host/b") == 0 &&
           unlink("host/b") == 0 && rmdir("host") == 0;
}

static bool leaves_the_rest_alone(bool has_landlock)
{
    if (!REFUSED(truncate("../beside", 0)) || !REFUSED(chmod("../beside", 0)) ||
        !REFUSED(link("../beside", "link")) || !REFUSED(symlink("../beside", "link")))
        return false;
    return !has_landlock || (open("../beside", O_RDONLY) < 0 && !makes_file("../new") &&
                             rename("../beside", "taken") < 0 && unlink("../beside") < 0);
}

START_TEST(a_worker_with_a_folder_keeps_to_it)
{
    char top[] = "/tmp/perfsnap-sandbox-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(top));
    AUTO_CLOSE int top_fd = OK(SYS(open(top, O_RDONLY | O_DIRECTORY)));
    OK(SYS(mknodat(top_fd, "beside", S_IFREG | 0600, 0)));
    OK(SYS(mkdirat(top_fd, "folder", 0700)));
    AUTO_CLOSE int folder_fd = OK(SYS(openat(top_fd, "folder", O_RDONLY | O_DIRECTORY)));
    bool has_landlock =
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) > 0;

    pid_t child = OK(SYS(fork()));
    if (child == 0) {
        bool holds = sandbox_enter_folder(folder_fd, MEMORY_BYTES, NULL) == 0 &&
                     keeps_its_folder() && leaves_the_rest_alone(has_landlock) &&
                     makes_no_socket() && touches_no_process();
        _exit(holds ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    int status;
    OK(SYS(waitpid(child, &status, 0)));
    ck_assert_int_eq(status, 0);
    OK(SYS(unlinkat(top_fd, "beside", 0)));
    OK(SYS(unlinkat(top_fd, "folder", AT_REMOVEDIR)));
    OK(SYS(rmdir(top)));
}
END_TEST

UNIT_TESTS(a_worker_can_only_compute, a_worker_with_a_folder_keeps_to_it)
