/*
 * Finds the cgroup of a sample: its v2 path or, if that is "/", its v1 path.
 *
 * A sample carries the id of its v2 cgroup, so that path is exact. For v1, and for v2 where the ids
 * are of no use, a job reads /proc for the threads that were sampled. A thread that ends before it
 * is read gets the cgroup that it inherited, which is not certain, as it may have moved.
 */
#pragma once

#include "daemon/processes/filter.h"
#include "daemon/processes/proc-scan.h"

/* A reading holds for the samples up to this much later, so a move is noticed within that time. */
#define CGROUP_READING_VALID_NS (2 * NS_PER_S)

typedef struct CgroupRequest {
    pid_t pid, tid;
    uint64_t task_id;
    CgroupReading *reading; /* the answer; NULL if the thread has gone */
} CgroupRequest;

typedef VEC(CgroupRequest) CgroupRequests;

/* Set the first five fields. */
typedef struct CgroupTracker {
    ProcScanner *scanner; /* with the processes, the cgroups and the pool */
    const Clock *clock;
    int (*take_reading)(CgroupReading **out, pid_t pid, pid_t tid);
    bool (*is_exiting)(pid_t pid, pid_t tid);

    /*
     * An exiting thread seems to be in the v1 root. That is right anyway until some thread has been
     * seen elsewhere, which sets this. Set it from the start if a filter has to be sure.
     */
    bool checks_root;

    CgroupRequests wanted, answers;
    bool running;
    uint64_t submitted_ns; /* the round that submitted the last job */
    uint64_t answered_ns;  /* the requests up to this round have their answers applied */
    uint64_t new_task_ns;  /* the last round in which a thread needed its first reading */
} CgroupTracker;

void cgroup_tracker_deinit(CgroupTracker *tracker);

/*
 * Sets `out` to the best that is known, which holds until the next call or round. Returns false if
 * a better answer has been requested, for which the sample should wait.
 */
bool cgroup_tracker_find(CgroupTracker *tracker, ProcessImage *image, Task *task,
                         const Sample *sample, SampleCgroup *out);

/*
 * Says that a process's main thread has stayed in its cgroups from the round at `since_ns` until
 * `time_ns`. A reading from that span then holds as if it had been taken again.
 */
void cgroup_tracker_confirm(ProcessImage *image, uint64_t since_ns, uint64_t time_ns);

/* Call it once the rings are drained. Returns true if it applied the answers of a job. */
bool cgroup_tracker_apply(CgroupTracker *tracker);

/* Call it last in a round. A `quiet` job does not wake the mailbox's owner. */
void cgroup_tracker_submit(CgroupTracker *tracker, bool quiet);
