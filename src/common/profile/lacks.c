#include "common/profile/lacks.h"

const LackName lack_names[] = {
    {LACKS_START, "start", "date"},
    {LACKS_DURATION, "duration", "duration"},
    {LACKS_SECONDS, "sample_times", "times of samples"},
    {LACKS_SAMPLES, "samples", "count of samples"},
    {LACKS_HOST, "host", "host"},
    {LACKS_PROGRAMS, "programs", "programs"},
    {LACKS_PIDS, "pids", "pids"},
    {LACKS_THREADS, "threads", "threads"},
    {LACKS_CGROUPS, "cgroups", "cgroups"},
    {LACKS_CPUS, "cpus", "CPUs"},
    {LACKS_STACKS, "stacks", "stacks"},
    {LACKS_MODULES, "modules", "modules"},
    {LACKS_LINES, "lines", "lines"},
    {0},
};
