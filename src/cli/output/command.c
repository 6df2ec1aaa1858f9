#include "cli/output/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "common/base/io.h"

static int spawn_with_output(const char *const *words, int output_fd, pid_t *out_pid)
{
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions = {0};
    TRY(-posix_spawn_file_actions_init(&actions));
    TRY(-posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO));
    TRY(-posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0));
    return -posix_spawnp(out_pid, words[0], &actions, NULL, (char *const *)words, environ);
}

int command_read_output(const char *const *words, size_t max_bytes, Buffer *out)
{
    int ends[2];
    TRY(SYS(pipe2(ends, O_CLOEXEC)));
    pid_t pid;
    int spawned = spawn_with_output(words, ends[1], &pid);
    close(ends[1]);
    int r = spawned < 0 ? spawned : io_read_to_end(ends[0], max_bytes, out);
    close(ends[0]);
    if (spawned == 0)
        waitpid(pid, NULL, 0);
    return r;
}
