/* with-pid PID COMMAND...: runs a command under a pid that is free. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    struct clone_args arguments = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    if (syscall(SYS_clone3, &arguments, sizeof(arguments)) == 0) {
        execv(argv[2], argv + 2);
        return EXIT_FAILURE;
    }
    int status;
    return waitpid(pid, &status, 0) == pid && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
