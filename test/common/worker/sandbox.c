#include <fcntl.h>
#include <signal.h>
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

static bool unwind_ranges_no_file(void)
{
    struct stat status;
    return REFUSED(open("/", O_RDONLY)) && REFUSED(stat("/", &status)) && REFUSED(chdir("/")) &&
           fstat(STDERR_FILENO, &status) == 0;
}

static bool makes_no_socket(void)
{
    return REFUSED(socket(AF_INET, SOCK_DGRAM, 0)) && REFUSED(socket(AF_UNIX, SOCK_STREAM, 0));
}

static bool unwind_ranges_no_process(void)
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
    assert_confined(unwind_ranges_no_file);
    assert_confined(makes_no_socket);
    assert_confined(unwind_ranges_no_process);
    assert_confined(keeps_to_its_memory);
}
END_TEST

UNIT_TESTS(a_worker_can_only_compute)
