#include "daemon/counters/machine.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/io.h"
#include "common/base/log.h"
#include "daemon/events/open.h"

/* Uevents do not reach every namespace, and none is sent for the CPUs that a suspend restarts. */
#define SCAN_INTERVAL_US UINT64_C(5000000)
#define SCAN_SLACK_US UINT64_C(1000000)

enum {
    KERNEL_GROUP = 1,      /* the netlink group of the kernel's uevents; udev repeats them in 2 */
    UEVENTS_AT_ONCE = 256, /* then other work gets a turn */
};

struct Machine {
    MachineIds ids;
    Pmus pmus;
    EventListing *listing;
    CounterTable counters;
    RingMemory ring_memory;

    CpuSet online, present;
    uint64_t *generations;               /* by CPU */
    int hardware_counts[CORE_KINDS_MAX]; /* by kind of core, once found */
    nlink_t module_links;                /* of /sys/module, which has a folder for each */

    sd_event_source *uevents, *timer;
    MachineWatcher *watchers;
};

DEFINE_CLEANUP(Machine, machine_free)

static struct stat stat_or_zeros(const Machine *machine, const char *path)
{
    struct stat status;
    return fstatat(machine->pmus.sys_fd, path, &status, 0) < 0 ? (struct stat){0} : status;
}

/* This folder gets a new inode each time the CPU comes online, and stat() wakes no CPU. */
static uint64_t read_generation(const Machine *machine, int cpu)
{
    char path[64];
    snprintf(path, sizeof(path), "devices/system/cpu/cpu%d/topology", cpu);
    return stat_or_zeros(machine, path).st_ino + 1;
}

/* A probe can fail for want of descriptors, so finding none is not final. */
static int count_hardware_counters(Machine *machine, int cpu)
{
    const CorePmu *core = pmus_core_of_cpu(&machine->pmus, cpu);
    if (!core && pmus_are_hybrid(&machine->pmus))
        return 0;
    int *count = &machine->hardware_counts[core ? core - machine->pmus.cores : 0];
    if (*count == 0)
        *count =
            event_count_hardware_counters(&machine->pmus, cpu, COUNTER_LIMIT - SOFTWARE_COUNTERS);
    return *count;
}

static void scan_cpu(Machine *machine, int cpu)
{
    uint64_t generation = cpuset_has(&machine->online, cpu) ? read_generation(machine, cpu) : 0;
    if (generation == machine->generations[cpu])
        return;
    machine->generations[cpu] = generation;
    if (generation == 0)
        counter_table_set_offline(&machine->counters, cpu);
    else
        counter_table_set_online(&machine->counters, cpu, count_hardware_counters(machine, cpu));
}

static int scan_cpus(Machine *machine)
{
    TRY(pmus_read_machine_cpus(&machine->pmus, "online", &machine->online));
    if (pmus_read_machine_cpus(&machine->pmus, "present", &machine->present) < 0)
        machine->present = machine->online;
    if (pmus_are_hybrid(&machine->pmus))
        pmus_refresh(&machine->pmus);
    for (int cpu = 0; cpu < machine->counters.cpu_count; cpu++)
        scan_cpu(machine, cpu);
    return 0;
}

static void follow_cpus(Machine *machine)
{
    int r = scan_cpus(machine);
    if (r < 0)
        log_warning(r, "cannot read which CPUs are online: %m");
    machine_notify_watchers(machine);
}

static void follow_modules(Machine *machine, bool announced)
{
    nlink_t links = stat_or_zeros(machine, "module").st_nlink;
    if (!announced && links == machine->module_links)
        return;
    machine->module_links = links;
    for (MachineWatcher *watcher = machine->watchers; watcher; watcher = watcher->next)
        if (watcher->kernel_modules_changed)
            watcher->kernel_modules_changed(watcher);
}

static int open_uevents(void)
{
    int type = SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    AUTO_CLOSE int fd = TRY(SYS(socket(AF_NETLINK, type, NETLINK_KOBJECT_UEVENT)));
    struct sockaddr_nl address = {.nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP};
    TRY(SYS(bind(fd, (struct sockaddr *)&address, sizeof(address))));
    return take_fd(&fd);
}

/* A uevent is only a hint to read sysfs again. After ENOBUFS, any may have been missed. */
static int on_uevents(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
    bool cpus = false;
    bool modules = false;
    for (int i = 0; i < UEVENTS_AT_ONCE; i++) {
        char header[64] = ""; /* ACTION@PATH; the rest of the message is dropped */
        long r = SYS(recv(fd, header, sizeof(header) - 1, 0));
        if (r < 0 && r != -ENOBUFS)
            break;
        const char *path = strchrnul(header, '@');
        cpus |= r == -ENOBUFS || text_after(path, "@/devices/system/cpu/");
        modules |= r == -ENOBUFS || text_after(path, "@/module/");
    }
    if (cpus)
        follow_cpus(context);
    if (modules)
        follow_modules(context, true);
    return 0;
}

static int on_timer(sd_event_source *source, UNUSED uint64_t now_us, void *context)
{
    follow_cpus(context);
    follow_modules(context, false);
    TRY(sd_event_source_set_time_relative(source, SCAN_INTERVAL_US));
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int start_following(Machine *machine, sd_event *loop)
{
    machine->module_links = stat_or_zeros(machine, "module").st_nlink;
    TRY(sd_event_add_time_relative(loop, &machine->timer, CLOCK_MONOTONIC, SCAN_INTERVAL_US,
                                   SCAN_SLACK_US, on_timer, machine));
    AUTO_CLOSE int fd = open_uevents();
    if (fd < 0) {
        log_debug("no uevents (%s), so CPUs are followed by a timer alone", error_text(NULL, fd));
        return 0;
    }
    TRY(sd_event_add_io(loop, &machine->uevents, fd, EPOLLIN, on_uevents, machine));
    TRY(sd_event_source_set_io_fd_own(machine->uevents, true));
    take_fd(&fd);
    return 0;
}

static int find_cpus(Machine *machine, Error *error)
{
    int count = TRY(pmus_count_cpus(&machine->pmus, error));
    TRY(counter_table_init(&machine->counters, count));
    machine->generations = calloc((size_t)count, sizeof(*machine->generations));
    return machine->generations ? scan_cpus(machine) : -ENOMEM;
}

/* A failure is ignored: if the limit is ever reached, that error names it. */
static void raise_soft_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

/* A container or an unfinished image may have no ID, or a word such as "uninitialized". */
static void read_id(const char *path, char *id, size_t id_bytes)
{
    if (io_read_line(AT_FDCWD, path, id, id_bytes) < 0 ||
        id[strspn(id, "0123456789abcdef-")] != '\0')
        id[0] = '\0';
}

int machine_new(Machine **out, sd_event *loop, Error *error)
{
    CLEANUP(machine_freep) Machine *machine = TRY_ALLOC(calloc(1, sizeof(*machine)));
    MachineIds *ids = &machine->ids;
    read_id("/etc/machine-id", ids->machine_id, sizeof(ids->machine_id));
    read_id("/proc/sys/kernel/random/boot_id", ids->boot_id, sizeof(ids->boot_id));
    raise_soft_limit(RLIMIT_NOFILE);
    raise_soft_limit(RLIMIT_MEMLOCK);

    TRY(pmus_init(&machine->pmus, SYSFS, error));
    TRY(event_listing_new(&machine->listing, loop, SYSFS));
    TRY(start_following(machine, loop));
    TRY(find_cpus(machine, error));
    *out = TAKE(machine);
    return 0;
}

void machine_free(Machine *machine)
{
    if (!machine)
        return;
    sd_event_source_disable_unref(machine->uevents);
    sd_event_source_disable_unref(machine->timer);
    event_listing_free(machine->listing);
    counter_table_deinit(&machine->counters);
    pmus_deinit(&machine->pmus);
    free(machine->generations);
    free(machine);
}

const MachineIds *machine_ids(const Machine *machine)
{
    return &machine->ids;
}

const Pmus *machine_pmus(const Machine *machine)
{
    return &machine->pmus;
}

EventListing *machine_listing(Machine *machine)
{
    return machine->listing;
}

RingMemory *machine_ring_memory(Machine *machine)
{
    return &machine->ring_memory;
}

CounterTable *machine_counters(Machine *machine)
{
    return &machine->counters;
}

uint64_t machine_cpu_generation(const Machine *machine, int cpu)
{
    return machine->generations[cpu];
}

bool machine_cpu_is_present(const Machine *machine, int cpu)
{
    return cpuset_has(&machine->present, cpu);
}

static bool has_restarted_cpu(const Machine *machine)
{
    for (int cpu = 0; cpu < machine->counters.cpu_count; cpu++)
        if (machine->generations[cpu] != 0 &&
            machine->generations[cpu] != read_generation(machine, cpu))
            return true;
    return false;
}

void machine_refresh(Machine *machine)
{
    CpuSet online;
    if (pmus_read_machine_cpus(&machine->pmus, "online", &online) < 0)
        return;
    if (memcmp(&online, &machine->online, sizeof(online)) != 0 || has_restarted_cpu(machine))
        follow_cpus(machine);
}

void machine_watch(Machine *machine, MachineWatcher *watcher)
{
    watcher->link = &machine->watchers;
    watcher->next = machine->watchers;
    if (watcher->next)
        watcher->next->link = &watcher->next;
    machine->watchers = watcher;
}

void machine_unwatch(MachineWatcher *watcher)
{
    if (!watcher->link)
        return;
    *watcher->link = watcher->next;
    if (watcher->next)
        watcher->next->link = watcher->link;
    watcher->link = NULL;
}

void machine_notify_watchers(Machine *machine)
{
    for (MachineWatcher *watcher = machine->watchers; watcher; watcher = watcher->next)
        watcher->changed(watcher);
}
