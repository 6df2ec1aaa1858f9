/*
 * blocked SECONDS FOLDER: threads that wait for real things, each in a function of its own name.
 *
 * It prints "port N" once they have started. When the time is up, each prints its name and the
 * seconds that it lasted, ran and was runnable, by the kernel's own counts.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;
static int pipe_fds[2], client_fd;
static double duration;
static atomic_bool is_over;

static long must(long result)
{
    if (result < 0) {
        perror("blocked");
        _exit(1);
    }
    return result;
}

static double seconds(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double runnable_seconds(void)
{
    char text[100] = {0}, *rest;
    int fd = (int)must(open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC));
    must(read(fd, text, sizeof(text) - 1));
    close(fd);
    strtod(text, &rest);
    return strtod(rest, NULL) / 1e9;
}

static void rest(double span)
{
    must(usleep((useconds_t)(span * 1e6)));
}

static KEEP void on_mutex(void)
{
    must(-pthread_mutex_lock(&mutex));
}

static KEEP void on_file_lock(void)
{
    must(flock((int)must(open("locked", O_RDONLY | O_CLOEXEC)), LOCK_EX));
}

static KEEP void on_pipe(void)
{
    must(read(pipe_fds[0], &(char){0}, 1));
}

static KEEP void on_socket(void)
{
    must(write(client_fd, "?", 1));
    must(read(client_fd, &(char){0}, 1));
}

static KEEP void on_timer(void)
{
    rest(duration);
}

static KEEP void on_child(void)
{
    if (must(fork()) == 0) {
        pthread_setname_np(pthread_self(), "child");
        rest(duration);
        _exit(0);
    }
    must(wait(NULL));
}

/* It writes enough that a fast disk's waits are still far longer than a pass. */
static KEEP void on_disk(void)
{
    static char data[4 << 20];
    int fd = (int)must(open("synced", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    for (double end = seconds(CLOCK_MONOTONIC) + duration; seconds(CLOCK_MONOTONIC) < end;) {
        must(pwrite(fd, data, sizeof(data), 0));
        must(fsync(fd));
    }
}

static KEEP void in_turns(void)
{
    while (!is_over) {
        for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.004;
             seconds(CLOCK_THREAD_CPUTIME_ID) < end;)
            for (volatile int i = 0; i < 10000; i++) {
            }
        rest(0.003);
    }
}

typedef struct Worker {
    const char *name;
    void (*function)(void);
} Worker;

static void *work(void *argument)
{
    const Worker *worker = argument;
    pthread_setname_np(pthread_self(), worker->name);
    pthread_barrier_wait(&started);
    double start = seconds(CLOCK_MONOTONIC), ran = seconds(CLOCK_THREAD_CPUTIME_ID),
           runnable = runnable_seconds();
    worker->function();
    printf("%s %f %f %f\n", worker->name, seconds(CLOCK_MONOTONIC) - start,
           seconds(CLOCK_THREAD_CPUTIME_ID) - ran, runnable_seconds() - runnable);
    return NULL;
}

/* Connects `client_fd` to a server of its own, and returns the server's end. */
static int connect_to_self(struct sockaddr_in *address)
{
    *address = (struct sockaddr_in){AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = (int)must(socket(AF_INET, SOCK_STREAM, 0));
    must(bind(listener, address, sizeof(*address)));
    must(listen(listener, 1));
    must(getsockname(listener, address, &(socklen_t){sizeof(*address)}));
    client_fd = (int)must(socket(AF_INET, SOCK_STREAM, 0));
    must(connect(client_fd, address, sizeof(*address)));
    return (int)must(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
}

int main(int argc, char **argv)
{
    /* The last three keep a CPU or the disk busy, so they run only with a third argument. */
    Worker workers[] = {
        {"on_mutex", on_mutex},   {"on_file_lock", on_file_lock}, {"on_pipe", on_pipe},
        {"on_socket", on_socket}, {"on_timer", on_timer},         {"on_child", on_child},
        {"on_disk", on_disk},     {"in_turns", in_turns},         {"rival", in_turns}};
    pthread_t threads[sizeof(workers) / sizeof(*workers)];
    unsigned count = sizeof(workers) / sizeof(*workers) - (argc > 3 ? 0 : 3);
    duration = strtod(argv[1], NULL);
    must(chdir(argv[2]));

    struct sockaddr_in address;
    int server_fd = connect_to_self(&address);
    int locked_fd = (int)must(open("locked", O_RDONLY | O_CREAT | O_CLOEXEC, 0600));
    must(flock(locked_fd, LOCK_EX));
    must(pipe(pipe_fds));
    pthread_mutex_lock(&mutex);

    pthread_barrier_init(&started, NULL, count + 1);
    for (unsigned i = 0; i < count; i++)
        must(-pthread_create(&threads[i], NULL, work, &workers[i]));
    pthread_barrier_wait(&started);
    printf("port %d\n", ntohs(address.sin_port));
    fflush(stdout);
    rest(duration);

    is_over = 1;
    pthread_mutex_unlock(&mutex);
    must(flock(locked_fd, LOCK_UN));
    must(write(pipe_fds[1], "!", 1));
    must(write(server_fd, "!", 1));
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
