#include "daemon/jobs/cpu-meter.h"

#include <linux/bpf.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/macro.h"

typedef enum MeteredKind { METERED_THREAD, METERED_WORKER, METERED_PROGRAM } MeteredKind;

typedef struct Metered {
    MeteredKind kind;
    int id; /* a clock, a pid or a descriptor */
} Metered;

/* Far more than there are threads, even with every pool stalled. Further ones are not metered. */
enum { METERED_MAX = 1024 };

static _Thread_local bool is_on;

static struct {
    pthread_mutex_t lock;
    Metered running[METERED_MAX];
    size_t count;
    uint64_t ended_ns;
} meter = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool cpu_meter_switch(bool on)
{
    bool was_on = is_on;
    is_on = on;
    return was_on;
}

bool cpu_meter_is_on(void)
{
    return is_on;
}

/* The system call is made by hand, as the daemon may be built without libbpf. */
static uint64_t program_ns(int fd)
{
    struct bpf_prog_info info = {0};
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.info.bpf_fd = (uint32_t)fd;
    attr.info.info_len = sizeof(info);
    attr.info.info = (uintptr_t)&info;
    return syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr)) == 0 ? info.run_time_ns
                                                                              : 0;
}

static uint64_t read_ns(Metered metered)
{
    if (metered.kind == METERED_PROGRAM)
        return program_ns(metered.id);
    clockid_t clock = metered.id;
    if (metered.kind == METERED_WORKER && clock_getcpuclockid(metered.id, &clock) != 0)
        return 0;
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static void add(MeteredKind kind, int id)
{
    pthread_mutex_lock(&meter.lock);
    if (is_on && meter.count < METERED_MAX)
        meter.running[meter.count++] = (Metered){kind, id};
    pthread_mutex_unlock(&meter.lock);
}

static void finish(MeteredKind kind, int id)
{
    pthread_mutex_lock(&meter.lock);
    for (size_t i = 0; i < meter.count; i++)
        if (meter.running[i].kind == kind && meter.running[i].id == id) {
            meter.ended_ns += read_ns(meter.running[i]);
            meter.running[i] = meter.running[--meter.count];
            break;
        }
    pthread_mutex_unlock(&meter.lock);
}

typedef struct ThreadStart {
    void *(*function)(void *);
    void *argument;
} ThreadStart;

static void *run_metered(void *argument)
{
    ThreadStart start = *(ThreadStart *)argument;
    free(argument);
    is_on = true;
    clockid_t clock = 0;
    if (pthread_getcpuclockid(pthread_self(), &clock) == 0)
        add(METERED_THREAD, clock);
    void *result = start.function(start.argument);
    finish(METERED_THREAD, clock);
    return result;
}

int cpu_meter_create_thread(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*function)(void *), void *argument)
{
    if (!is_on)
        return -pthread_create(thread, attributes, function, argument);
    ThreadStart *start = TRY_ALLOC(malloc(sizeof(*start)));
    *start = (ThreadStart){function, argument};
    int r = -pthread_create(thread, attributes, run_metered, start);
    if (r != 0)
        free(start);
    return r;
}

void cpu_meter_add_worker(pid_t pid)
{
    add(METERED_WORKER, pid);
}

void cpu_meter_remove_worker(pid_t pid)
{
    finish(METERED_WORKER, pid);
}

void cpu_meter_add_program(int fd)
{
    add(METERED_PROGRAM, fd);
}

void cpu_meter_remove_program(int fd)
{
    finish(METERED_PROGRAM, fd);
}

uint64_t cpu_meter_read_ns(void)
{
    pthread_mutex_lock(&meter.lock);
    uint64_t total_ns = meter.ended_ns;
    for (size_t i = 0; i < meter.count; i++)
        total_ns += read_ns(meter.running[i]);
    pthread_mutex_unlock(&meter.lock);
    return total_ns;
}
