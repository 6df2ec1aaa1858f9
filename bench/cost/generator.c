#include "generator.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "common/base/clock.h"
#include "common/unwind/architecture.h"
#include "daemon/rings/ring-sizes.h"

/* With what lies around main(), about what the benchmark's real load has: 30 frames. */
enum { DEPTH = 24, LOCALS_BYTES = 128 };

typedef struct Order {
    Feed *feed;
    const RecordingOptions *options;
    pid_t pid;
    bool fitted;
} Order;

int feed_init(Feed *feed, const RecordingOptions *options, RingLabel label, size_t cpus)
{
    struct perf_event_attr attr = {.freq = 1};
    RingDemand demand = {.ring_count = cpus, .budget_bytes = ring_budget_bytes((int)cpus)};
    size_t bytes = ring_size_for_sideband(cpus, demand.budget_bytes);
    ring_configure_sideband(&attr);
    if (label.event != RING_SIDEBAND) {
        ring_configure_samples(&attr, options);
        demand.record_bytes = ring_sample_bytes(options);
        demand.records_per_s = options->frequency_hz;
        bytes = ring_size_for_samples(demand);
    }
    attr.read_format = 0;

    AUTO_CLOSE int memory_fd = TRY(SYS(memfd_create("ring", MFD_CLOEXEC)));
    AUTO_CLOSE int wake_fd = TRY(SYS(eventfd(0, EFD_CLOEXEC)));
    TRY(SYS(ftruncate(memory_fd, sysconf(_SC_PAGESIZE) + (off_t)bytes)));
    *feed = (Feed){.watermark_bytes = ring_watermark_bytes(bytes, demand)};
    TRY(ring_new(&feed->ring, memory_fd, &attr, bytes, label));
    /* As the daemon opens cpu-clock. */
    feed->ring->counts_time = label.event != RING_SIDEBAND;
    feed->ring->layout.period = NS_PER_S / options->frequency_hz;
    feed->ring->fd = take_fd(&wake_fd);
    return 0;
}

static void put(Feed *feed, const void *data, size_t size)
{
    uint8_t *ring = (uint8_t *)feed->ring->data;
    size_t offset = feed->head % feed->ring->data_bytes;
    size_t first = MIN(size, feed->ring->data_bytes - offset);
    memcpy(ring + offset, data, first);
    memcpy(ring, (const uint8_t *)data + first, size - first);
    feed->head += size;
}

#define PUT_WORDS(feed, ...) put(feed, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t pair(uint32_t first, uint32_t second)
{
    return (uint64_t)second << 32 | first;
}

static bool begin(Feed *feed, uint32_t type, size_t body_bytes)
{
    struct perf_event_header header = {type, PERF_RECORD_MISC_USER, sizeof(header) + body_bytes};
    uint64_t tail = __atomic_load_n(&feed->ring->control->data_tail, __ATOMIC_ACQUIRE);
    if (feed->head - tail + header.size >= feed->ring->data_bytes)
        return false;
    put(feed, &header, sizeof(header));
    return true;
}

/* Like the kernel, it wakes the reader by how much it has written, not by how much is unread. */
static void end(Feed *feed)
{
    __atomic_store_n(&feed->ring->control->data_head, feed->head, __ATOMIC_RELEASE);

    if (feed->head - feed->woken_at >= feed->watermark_bytes) {
        feed->woken_at += feed->watermark_bytes;
        eventfd_write(feed->ring->fd, 1);
    }
}

bool feed_fork(Feed *feed, pid_t pid)
{
    uint64_t ids = pair(pid, getpid()), now_ns = monotonic_ns();
    if (!begin(feed, PERF_RECORD_FORK, 5 * sizeof(uint64_t)))
        return false;
    PUT_WORDS(feed, ids, ids, now_ns, pair(getpid(), getpid()), now_ns);
    end(feed);
    return true;
}

/* A context holds the registers in the order of a signal frame. */
static void reorder(const ucontext_t *context, uint64_t *sampled)
{
    const Architecture *native = architecture_native();
#ifdef __x86_64__
    const uint64_t *saved = (const uint64_t *)context->uc_mcontext.gregs;
#else
    const uint64_t *saved = (const uint64_t *)&context->uc_mcontext + 1;
#endif
    for (unsigned number = 0; number < native->general_registers; number++)
        sampled[native->sample.positions[number]] = saved[native->signal.positions[number]];
    sampled[native->sample.program_counter] = saved[native->signal.program_counter];
}

__attribute__((noinline)) static void sample_here(Order *order)
{
    const Architecture *native = architecture_native();
    ucontext_t context = {0};
    uint64_t registers[UNWIND_REGISTERS + 1];
    getcontext(&context);
    reorder(&context, registers);

    Feed *feed = order->feed;
    size_t register_bytes = native->sample.count * sizeof(uint64_t);
    size_t room_bytes = order->options->stack_copy_bytes;
    order->fitted =
        begin(feed, PERF_RECORD_SAMPLE, 9 * sizeof(uint64_t) + register_bytes + room_bytes);
    if (!order->fitted)
        return;
    PUT_WORDS(feed, registers[native->sample.program_counter], pair(order->pid, order->pid),
              monotonic_ns(), NS_PER_S / order->options->frequency_hz, 0 /* the chain's length */,
              PERF_SAMPLE_REGS_ABI_64);
    put(feed, registers, register_bytes);
    PUT_WORDS(feed, room_bytes);
    uint64_t stack_pointer = registers[native->sample.positions[native->abi->stack_pointer]];
    size_t copied_bytes = MIN(room_bytes, (uintptr_t)environ - stack_pointer); /* above main() */
    put(feed, (const void *)stack_pointer, copied_bytes);
    feed->head += room_bytes - copied_bytes;
    PUT_WORDS(feed, copied_bytes, 0 /* the cgroup */);
    end(feed);
}

/* The two calls differ in what follows them, or the compiler would make them one. */
__attribute__((noinline)) static void descend(Order *order, int levels, uint64_t path)
{
    volatile char locals[LOCALS_BYTES];
    if (levels == 0) {
        sample_here(order);
        locals[0] = 0;
    } else if (path % 2) {
        descend(order, levels - 1, path / 2);
        __asm__ volatile("nop" : : "r"(locals));
    } else {
        descend(order, levels - 1, path / 2);
        __asm__ volatile("nop; nop" : : "r"(locals));
    }
}

bool feed_sample(Feed *feed, const RecordingOptions *options, pid_t pid, uint64_t path)
{
    Order order = {feed, options, pid, false};
    descend(&order, DEPTH, path);
    return order.fitted;
}
