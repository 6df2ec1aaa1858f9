#include "cli/daemon/target.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "common/base/clock.h"

enum {
    EXIT_CANNOT_RUN = 126, /* these three as in the shell */
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
    GRACE_MS = 5000, /* for a command to act on a signal, before it gets a harder one */
};

/* The child waits for a byte from the parent, and sends back the errno if the exec fails. */
static _Noreturn void exec_when_started(char **command, int start_fd, const sigset_t *mask)
{
    char go;
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (TEMP_FAILURE_RETRY(read(start_fd, &go, 1)) == 1) {
        execvp(command[0], command);
        int code = negative_errno();
        send(start_fd, &code, sizeof(code), MSG_NOSIGNAL);
    }
    _exit(EXIT_CANNOT_RUN);
}

static int fork_command(Target *target, const sigset_t *mask)
{
    int pair[2];
    TRY(SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)));
    target->start_fd = pair[0];
    AUTO_CLOSE int child_fd = pair[1];

    /* Left ignored by whoever started us, it would discard the command's exit status. */
    signal(SIGCHLD, SIG_DFL);
    target->pid = TRY(SYS(fork()));
    if (target->pid == 0) {
        close(target->start_fd);
        exec_when_started(target->command, child_fd, mask);
    }
    target->child = true;
    return 0;
}

int target_prepare(Target *target, Error *error)
{
    sigset_t endings, former;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* nohup */
        sigaddset(&endings, SIGHUP);
    sigprocmask(SIG_BLOCK, &endings, &former);
    target->signal_fd = SYS(signalfd(-1, &endings, SFD_CLOEXEC | SFD_NONBLOCK));
    if (target->signal_fd < 0)
        return ERROR(error, target->signal_fd, "cannot watch for signals: %m");

    int r = target->command ? fork_command(target, &former) : 0;
    if (r < 0)
        return ERROR(error, r, "cannot start %s: %m", target->command[0]);
    if (target->pid == 0)
        return 0;

    r = target->pid_fd = SYS(pidfd_open(target->pid, 0));
    if (r == -EINVAL || r == -ENOENT)
        return ERROR(error, -ESRCH, "%d is a thread; name its process", target->pid);
    return r < 0 ? ERROR(error, r, "cannot watch process %d: %m", target->pid) : 0;
}

static bool is_set_id(const char *path)
{
    struct stat file;
    struct statvfs disk;
    if (stat(path, &file) < 0 || statvfs(path, &disk) < 0 || access(path, X_OK) < 0)
        return false;
    if (access(path, R_OK) < 0)
        return true;
    if ((disk.f_flag & ST_NOSUID) || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
           ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getegid()) ||
           (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

bool target_is_set_id(const Target *target)
{
    const char *name = target->command[0];
    if (strchr(name, '/'))
        return is_set_id(name);
    for (const char *folders = getenv("PATH") ?: "/bin:/usr/bin";; folders++) {
        int length = (int)strcspn(folders, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%.*s%s%s", length, folders, length > 0 ? "/" : "", name);
        if (access(path, X_OK) == 0)
            return is_set_id(path);
        folders += length;
        if (*folders == '\0')
            return false;
    }
}

int target_start(Target *target, Error *error)
{
    target->started_ns = monotonic_ns();
    if (!target->child)
        return 0;

    AUTO_CLOSE int start_fd = take_fd(&target->start_fd);
    int code = 0;
    if (send(start_fd, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(start_fd, &code, sizeof(code))) != sizeof(code))
        return 0;
    target->failed_status = code == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return ERROR(error, code, "cannot run %s: %m", target->command[0]);
}

/* A signal from the terminal reaches the command too. Any other is forwarded to it. */
static void take_signal(Target *target)
{
    struct signalfd_siginfo info;
    if (read(target->signal_fd, &info, sizeof(info)) != sizeof(info))
        return;
    target->interrupted = true;
    if (target->child && info.ssi_code != SI_KERNEL)
        kill(target->pid, (int)info.ssi_signo);
}

int target_wait(Target *target, int daemon_fd, uint64_t until_ns, Error *error)
{
    uint64_t end_ns = UINT64_MAX;
    if (target->duration_ns > 0 && target->duration_ns < end_ns - target->started_ns)
        end_ns = target->started_ns + target->duration_ns;
    until_ns = MIN(until_ns, end_ns);

    struct pollfd watched[] = {
        {.fd = target->signal_fd, .events = POLLIN},
        {.fd = target->pid_fd, .events = POLLIN},
        {.fd = daemon_fd, .events = POLLRDHUP},
        {.fd = target->keyboard ? STDIN_FILENO : -1, .events = POLLIN},
        {.fd = target->wake_fd, .events = POLLIN},
    };
    uint64_t now_ns = monotonic_ns();
    struct timespec timeout = timespec_from_ns(until_ns > now_ns ? until_ns - now_ns : 0);
    int r = SYS(ppoll(watched, ARRAY_LEN(watched), &timeout, NULL));
    if (r < 0)
        return r == -EINTR ? 0 : ERROR(error, r, "cannot wait: %m");

    if (watched[0].revents)
        take_signal(target);
    if (watched[2].revents)
        return ERROR(error, -ECONNRESET, "ECONNRESET: the daemon ended during the measurement");
    target->expired = r == 0 && until_ns == end_ns;
    return watched[0].revents || watched[1].revents || (watched[3].revents & ~POLLIN) ||
           target->expired;
}

static bool ends_within(const Target *target, int timeout_ms)
{
    struct pollfd watched = {.fd = target->pid_fd, .events = POLLIN};
    return TEMP_FAILURE_RETRY(poll(&watched, 1, timeout_ms)) > 0;
}

/* Ends a command that still runs, and returns its status. */
static int finish_command(Target *target)
{
    if (!target->child)
        return EXIT_SUCCESS;
    target->child = false;
    closep(&target->start_fd);

    if (!ends_within(target, target->interrupted ? GRACE_MS : 0)) {
        kill(target->pid, SIGTERM);
        if (!ends_within(target, GRACE_MS))
            kill(target->pid, SIGKILL);
    }
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(target->pid, &status, 0)) < 0)
        return EXIT_FAILURE;
    if (target->failed_status != 0)
        return target->failed_status;
    if (target->interrupted || target->expired)
        return EXIT_SUCCESS;
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

int target_exit_status(Target *target, int own_status)
{
    int command_status = finish_command(target);
    return own_status == EXIT_SUCCESS || target->failed_status != 0 ? command_status : own_status;
}

void target_deinit(Target *target)
{
    finish_command(target);
    closep(&target->signal_fd);
    closep(&target->pid_fd);
    closep(&target->start_fd);
}
