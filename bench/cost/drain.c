/*
 * drain HERTZ fp|dwarf SECONDS: samples every CPU as the daemon does, but only counts the records.
 * No profiler can cost less. It prints the samples taken and lost.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "common/base/clock.h"
#include "common/base/vec.h"
#include "daemon/rings/ring.h"

enum { ROUND_MS = 20, ROUNDS_OF_ROOM = 2 };

typedef VEC(Ring *) Rings;

static int open_rings(const RecordingOptions *options, Rings *rings)
{
    struct perf_event_attr attr = {
        .size = sizeof(attr),
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .freq = 1,
        .sample_freq = options->frequency_hz,
    };
    ring_configure_samples(&attr, options);
    attr.read_format = 0;
    size_t bytes = 64 * KIB;
    while (bytes < ring_sample_bytes(options) * attr.sample_freq * ROUNDS_OF_ROOM * ROUND_MS / 1000)
        bytes *= 2;

    for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
        Ring *ring;
        int fd = (int)TRY(SYS(syscall(SYS_perf_event_open, &attr, -1, cpu, -1, 0)));
        TRY(ring_new(&ring, fd, &attr, bytes, (RingLabel){.cpu = cpu}));
        TRY(VEC_PUSH(rings, ring));
    }
    return 0;
}

static void drain(Ring *ring, unsigned long *samples, unsigned long *lost)
{
    for (ring_refresh(ring); ring_peek(ring); ring_release(ring)) {
        _Alignas(uint64_t) uint8_t scratch[RECORD_MAX_BYTES];
        const struct perf_event_header *record = ring_record(ring, scratch);
        SidebandRecord sideband;
        if (record->type == PERF_RECORD_SAMPLE)
            ++*samples;
        else if (record_decode_sideband(record, &sideband) == 0 && sideband.kind == SIDEBAND_LOST)
            *lost += sideband.number;
    }
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: drain HERTZ fp|dwarf SECONDS\n", stderr);
        return 2;
    }
    RecordingOptions options;
    recording_options_init(&options);
    options.frequency_hz = strtoul(argv[1], NULL, 10);
    options.call_graph = strcmp(argv[2], "fp") == 0 ? CALL_GRAPH_FP : CALL_GRAPH_DWARF;

    AUTO_VEC Rings rings = {0};
    int status = open_rings(&options, &rings);
    if (status < 0) {
        fprintf(stderr, "drain: cannot sample: %s\n", strerror(-status));
        return 1;
    }
    unsigned long samples = 0, lost = 0;
    uint64_t end_ns = monotonic_ns() + strtoul(argv[3], NULL, 10) * NS_PER_S;
    while (monotonic_ns() < end_ns && poll(NULL, 0, ROUND_MS) == 0)
        VEC_FOREACH (ring, &rings)
            drain(*ring, &samples, &lost);
    VEC_FOREACH (ring, &rings)
        ring_free(*ring);
    printf("%lu %lu\n", samples, lost);
    return 0;
}
