#include "daemon/symbolization/memory-broker.h"

#include "common/base/index.h"
#include "common/base/sort.h"

/* Of all the copies for one request, so that a slow file system costs no more than a dead one. */
#define WAIT_MAX_NS (STALL_TIMEOUT_MS * NS_PER_MS)

/* It owns all that it points to, as its thread may outlive the broker. */
typedef struct MemoryRead {
    PinnedFile *pinned;
    Permitted permitted;
    U64Vec addresses;
    size_t size;    /* at each address */
    bool for_pages; /* each gets a blob, which is whole or empty */
    Buffer reply;
} MemoryRead;

static void read_free(MemoryRead *read)
{
    pinned_file_unref(read->pinned);
    VEC_DEINIT(&read->permitted.ranges);
    VEC_DEINIT(&read->addresses);
    buffer_deinit(&read->reply);
    free(read);
}
DEFINE_CLEANUP(MemoryRead, read_free)

static void read_destroy(void *read)
{
    read_free(read);
}

/* The rest of the mapping from an address on, or 0 if it is not among the ranges. */
static uint64_t bytes_within(const AddressRanges *ranges, uint64_t runtime_address)
{
    size_t i = PARTITION_POINT(j, ranges->count, ranges->items[j].end <= runtime_address);
    bool is_inside = i < ranges->count && ranges->items[i].start <= runtime_address;
    return is_inside ? ranges->items[i].end - runtime_address : 0;
}

/*
 * Puts an address's mapping among the permitted ones, if it may be read. A kernel that cannot look
 * up one mapping has them all listed, once.
 */
static int find_mapping(MemoryRead *read, uint64_t runtime_address)
{
    AddressRanges *ranges = &read->permitted.ranges;
    if (read->permitted.is_listed)
        return ranges->count > 0 ? 0 : -ESRCH;
    if (bytes_within(ranges, runtime_address) > 0)
        return 0;

    ranges->count = 0;
    bool with_data = read->pinned->id.kind == PINNED_SCRIPTS;
    AddressRange range;
    int r = proc_find_range(read->pinned->maps, with_data, runtime_address, &range);
    if (r == 0)
        return VEC_PUSH(ranges, range);
    if (r != -ENOTSUP)
        return r == -ENOENT ? 0 : r;
    read->permitted.is_listed = true;
    TRY(proc_read_ranges(read->pinned->maps, with_data, ranges));
    return ranges->count > 0 ? 0 : -ESRCH;
}

/* Appends as many of the bytes at an address as lie in its mapping, and returns their number. */
static int copy_bytes(MemoryRead *read, uint64_t runtime_address)
{
    size_t size = MIN(read->size, bytes_within(&read->permitted.ranges, runtime_address));
    if (size == 0)
        return -EACCES;
    size_t start = read->reply.size;
    void *room = TRY_ALLOC(buffer_extend(&read->reply, size));
    int r = (int)SYS(pread(read->pinned->memory, room, size, (off_t)runtime_address));
    buffer_truncate(&read->reply, start + (size_t)MAX(r, 0));
    return r;
}

static int copy_page(MemoryRead *read, uint64_t runtime_address)
{
    size_t start = read->reply.size;
    buffer_put_number(&read->reply, NEED_PAGE_BYTES);
    if (copy_bytes(read, runtime_address) != NEED_PAGE_BYTES) {
        buffer_truncate(&read->reply, start);
        buffer_put_number(&read->reply, 0);
    }
    return buffer_status(&read->reply);
}

static int copy_all(MemoryRead *read)
{
    /* Room for it all, or the pages would be moved each time that the buffer grows. */
    TRY_ALLOC(buffer_extend(&read->reply, read->addresses.count * (read->size + sizeof(uint64_t))));
    buffer_truncate(&read->reply, 0);
    buffer_put_number(&read->reply, 0);
    VEC_FOREACH (address, &read->addresses) {
        TRY(find_mapping(read, *address));
        TRY(read->for_pages ? copy_page(read, *address) : copy_bytes(read, *address));
    }
    return 0;
}

static void put_failure(Buffer *reply, int code)
{
    buffer_truncate(reply, 0);
    buffer_put_number(reply, (uint64_t)-code);
}

static int make_reply(void *pointer)
{
    MemoryRead *read = pointer;
    int r = copy_all(read);
    if (r < 0)
        put_failure(&read->reply, r);
    return 0;
}

typedef struct Delivery {
    MemoryRead *read;
    Permitted *out_permitted;
    Buffer *out_reply;
} Delivery;

static int deliver(void *pointer, int result)
{
    const Delivery *delivery = pointer;
    TRY(result);
    *delivery->out_permitted = TAKE(delivery->read->permitted);
    *delivery->out_reply = TAKE(delivery->read->reply);
    return 0;
}

/* Stuck reads are counted by user, so that nobody can take all the threads. */
static int run_timed(MemoryBroker *memory, MemoryRead **read, Buffer *out_reply)
{
    if (!memory->pinned || memory->pinned->maps < 0)
        return -EACCES;
    if (memory->waited_ns >= WAIT_MAX_NS)
        return -ETIME;
    Delivery delivery = {TAKE(*read), &memory->permitted, out_reply};
    delivery.read->pinned = pinned_file_ref(memory->pinned);
    delivery.read->permitted = TAKE(memory->permitted);
    TimedCallPlan plan = {
        .run = make_reply,
        .destroy = read_destroy,
        .context = delivery.read,
        .cause = hash_pair(NEED_MEMORY, memory->pinned->user.uid),
        .timeout_ms = STALL_TIMEOUT_MS,
        .cancel_fd = memory->broker->cancel_fd,
        .caller_destroys = true,
    };
    uint64_t start_ns = monotonic_ns();
    int r = timed_calls_run(&memory->broker->calls, &plan, deliver, &delivery);
    memory->waited_ns += monotonic_ns() - start_ns;
    return r;
}

/* It may take `*read`. */
static int give(MemoryBroker *memory, MemoryRead **read, const MessageSocket *peer)
{
    CLEANUP(buffer_deinit) Buffer reply = {0};
    int r = run_timed(memory, read, &reply);
    if (r < 0)
        put_failure(&reply, r);
    return message_send(peer, GIVE_MEMORY, &reply, -1);
}

int memory_broker_serve(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer)
{
    CLEANUP(read_freep) MemoryRead *read = TRY_ALLOC(calloc(1, sizeof(*read)));
    Cursor in = cursor_of(need->data, need->size);
    TRY(VEC_PUSH(&read->addresses, cursor_number(&in, UINT64_MAX)));
    read->size = cursor_number(&in, NEED_MEMORY_MAX_BYTES);
    TRY(cursor_status(&in));
    return give(memory, &read, peer);
}

int memory_broker_serve_pages(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer)
{
    CLEANUP(read_freep) MemoryRead *read = TRY_ALLOC(malloc(sizeof(*read)));
    *read = (MemoryRead){.size = NEED_PAGE_BYTES, .for_pages = true};
    Cursor in = cursor_of(need->data, need->size);
    while (in.left > 0 && read->addresses.count < NEED_PAGES_MAX)
        TRY(VEC_PUSH(&read->addresses, cursor_number(&in, UINT64_MAX)));
    if (in.failed || in.left > 0)
        return -EBADMSG;
    return give(memory, &read, peer);
}

void memory_broker_deinit(MemoryBroker *memory)
{
    VEC_DEINIT(&memory->permitted.ranges);
}
