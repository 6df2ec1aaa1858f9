/*
 * libperfsnap: administers perfsnapd's performance counters, and counts events with them.
 *
 * Calls return 0 or more, or -1 with errno set. Any thread may make them, and none raises SIGPIPE.
 * PERFSNAP_SOCKET names the daemon's socket; with no daemon there, errno is ECONNREFUSED. See
 * libperfsnap(3).
 */
#ifndef PERFSNAP_PMC_H
#define PERFSNAP_PMC_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* These need no session. A disabled counter is given to nobody. See pmc_enable(3). */
int pmc_enable(int cpu, int pmc);
int pmc_disable(int cpu, int pmc);

/* A connection to the daemon. Threads may share it; the child of a fork may only close it. */
typedef struct pmc_session pmc_session;

int pmc_open(pmc_session **session);

/* Releases the session's counters. Takes NULL. */
void pmc_close(pmc_session *session);

/* Copies the cause and the remedy of the session's last failure, cut to fit. Returns `buffer`. */
char *pmc_error(pmc_session *session, char *buffer, size_t size);

enum pmc_class { PMC_CLASS_SOFTWARE, PMC_CLASS_HARDWARE };
enum pmc_state { PMC_STATE_FREE, PMC_STATE_DISABLED, PMC_STATE_STOPPED, PMC_STATE_RUNNING };

/* Later versions may add members at the end. */
struct pmc_info {
    int cpu;
    int pmc;
    enum pmc_class counter_class;
    enum pmc_state state;
    const char *event; /* these two are "" if it is not held, or the caller may not know */
    const char *owner;
};

/* `info` lasts for the call. Anything but 0 ends the list, and is what pmc_list() returns. */
typedef int pmc_visitor(const struct pmc_info *info, void *context);

/* Visits every counter of every online CPU. */
int pmc_list(pmc_session *session, pmc_visitor *visit, void *context);

/* As `*pmc`: the lowest counter that fits. */
#define PMC_ANY (-1)

/*
 * These allocate a counter, stopped, and return its id. `*pmc` is the number that is wanted, and
 * then the one that was given; NULL is as PMC_ANY. A process is counted with all its threads and
 * children, and `pid` 0 is the caller.
 */
int pmc_allocate_cpu(pmc_session *session, const char *event, int cpu, int *pmc);
int pmc_allocate_process(pmc_session *session, const char *event, pid_t pid, int *pmc);

int pmc_start(pmc_session *session, int id);
int pmc_stop(pmc_session *session, int id);
int pmc_release(pmc_session *session, int id);

/* Totals since the counter was allocated. */
struct pmc_reading {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns; /* if less, the kernel multiplexed it: scale by enabled / running */
};

int pmc_read(pmc_session *session, int id, struct pmc_reading *reading);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
