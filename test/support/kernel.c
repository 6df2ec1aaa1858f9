#include "support/kernel.h"

#include <sys/mman.h>

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int feed_init(Feed *feed, RingLabel label, size_t data_bytes)
{
    struct perf_event_attr attr = {.sample_period = FEED_PERIOD};
    if (label.event == RING_SIDEBAND)
        ring_configure_sideband(&attr);
    else
        ring_configure_samples(&attr, &(RecordingOptions){.call_graph = CALL_GRAPH_FP});
    attr.read_format = 0;
    attr.sample_type &= ~(uint64_t)PERF_SAMPLE_CGROUP;

    AUTO_CLOSE int fd = TRY(SYS(memfd_create("ring", MFD_CLOEXEC)));
    TRY(SYS(ftruncate(fd, (off_t)(page_bytes() + data_bytes))));
    *feed = (Feed){.data_bytes = data_bytes};
    feed->control =
        mmap(NULL, page_bytes() + data_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (feed->control == MAP_FAILED)
        return negative_errno();
    TRY(ring_new(&feed->ring, fd, &attr, data_bytes, label));
    take_fd(&fd);
    return 0;
}

void feed_deinit(Feed *feed)
{
    munmap(feed->control, page_bytes() + feed->data_bytes);
}

bool feed_raw(Feed *feed, const void *record, size_t size)
{
    uint64_t head = feed->control->data_head;
    if (head + size - __atomic_load_n(&feed->control->data_tail, __ATOMIC_ACQUIRE) >=
        feed->data_bytes)
        return false;
    char *data = (char *)feed->control + page_bytes();
    for (size_t i = 0; i < size; i++)
        data[(head + i) % feed->data_bytes] = ((const char *)record)[i];
    __atomic_store_n(&feed->control->data_head, head + size, __ATOMIC_RELEASE);
    return true;
}

typedef struct Draft {
    uint64_t words[256];
    size_t count;
} Draft;

static void put(Draft *draft, uint64_t word)
{
    draft->words[draft->count++] = word;
}

static void put_pair(Draft *draft, uint32_t first, uint32_t second)
{
    put(draft, (uint64_t)second << 32 | first);
}

static void put_name(Draft *draft, const char *name)
{
    memcpy(&draft->words[draft->count], name, strlen(name) + 1);
    draft->count += strlen(name) / 8 + 1;
}

static bool write_draft(Feed *feed, Draft *draft, uint32_t type, uint16_t misc, Who who)
{
    if (type != PERF_RECORD_SAMPLE) {
        put_pair(draft, who.pid, who.tid);
        put(draft, who.time_ns);
    }
    struct perf_event_header header = {type, misc, (uint16_t)(draft->count * 8)};
    memcpy(draft->words, &header, sizeof(header));
    return feed_raw(feed, draft->words, header.size);
}

static bool emit(Feed *feed, Draft *draft, uint32_t type, uint16_t misc, Who who)
{
    Draft loss = {{0, 0, feed->lost}, 3};
    if (feed->lost > 0 && write_draft(feed, &loss, PERF_RECORD_LOST, 0, who))
        feed->lost = 0;
    bool written = feed->lost == 0 && write_draft(feed, draft, type, misc, who);
    feed->lost += !written;
    return written;
}

bool feed_user_sample(Feed *feed, Who who, const uint64_t *addresses, size_t count)
{
    Draft draft = {{0, addresses[0]}, 2};
    put_pair(&draft, who.pid, who.tid);
    put(&draft, who.time_ns);
    put(&draft, count + 1);
    put(&draft, (uint64_t)PERF_CONTEXT_USER);
    for (size_t i = 0; i < count; i++)
        put(&draft, addresses[i]);
    return emit(feed, &draft, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, who);
}

bool feed_exec(Feed *feed, Who who, const char *name)
{
    Draft draft = {.count = 1};
    put_pair(&draft, who.pid, who.tid);
    put_name(&draft, name);
    return emit(feed, &draft, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, who);
}

bool feed_map(Feed *feed, Who who, uint64_t start, uint64_t size, uint64_t inode, const char *path)
{
    Draft draft = {.count = 1};
    put_pair(&draft, who.pid, who.tid);
    put(&draft, start);
    put(&draft, size);
    put(&draft, 0);         /* the offset in the file */
    put_pair(&draft, 8, 1); /* the device */
    put(&draft, inode);
    put(&draft, 1); /* its generation */
    put_pair(&draft, PROT_READ | PROT_EXEC, MAP_PRIVATE);
    put_name(&draft, path);
    return emit(feed, &draft, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, who);
}
