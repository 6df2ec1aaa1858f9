/* starter COUNT UID COMMAND: runs a shell's command so often as that user, the way cron does. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int wait_for(pid_t child)
{
    int status = 1;
    return child < 0 || waitpid(child, &status, 0) < 0 || status != 0;
}

/* A fork of the starter watches over the job, and the user changes between fork and exec. */
static int run_job(uid_t uid, const char *command)
{
    pid_t child = fork();
    if (child != 0)
        return wait_for(child);
    if (setgid(uid) == 0 && setuid(uid) == 0)
        execl("/bin/sh", "sh", "-c", command, NULL);
    return 1;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        pid_t child = fork();
        if (child == 0)
            _exit(run_job((uid_t)strtoul(argv[2], NULL, 10), argv[3]));
        if (wait_for(child))
            return 1;
    }
    return 0;
}
