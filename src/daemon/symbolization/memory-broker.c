#include "daemon/symbolization/memory-broker.h"

#include "common/base/index.h"
#include "common/base/sort.h"

/* Of all the copies for one request, so that a slow file system costs no more than a dead one. */
#define WAIT_MAX_NS (STALL_TIMEOUT_MS * NS_PER_MS)

/* It owns all that it points to, as its thread may outlive the broker. */
typedef struct MemoryRead {
    PinnedFile *pinned;
    AddressRanges permitted;
    uint64_t runtime_address;
    size_t size;
    U64Vec pages; /* in place of the address. 0 stands for one that is not, or was not, copied */
    uint8_t bytes[];
} MemoryRead;

/* Where a successful MemoryRead is to go. */
typedef struct Delivery {
    MemoryRead *read;
    AddressRanges *out_permitted;
    Buffer *out_bytes;
    U64Vec *pages; /* which the read takes; `out_bytes` then gets a blob for each */
} Delivery;

/* How much a symbolizer may see from an address on: the rest of its mapping, or nothing. */
static uint64_t permitted_bytes(const MemoryBroker *memory, uint64_t runtime_address)
{
    const AddressRange *ranges = memory->permitted.items;
    size_t i = PARTITION_POINT(j, memory->permitted.count, ranges[j].end <= runtime_address);
    bool is_inside = i < memory->permitted.count && ranges[i].start <= runtime_address;
    return is_inside ? ranges[i].end - runtime_address : 0;
}

static int list_permitted(void *pointer)
{
    MemoryRead *read = pointer;
    return proc_read_ranges(read->pinned->maps, read->pinned->id.kind == PINNED_SCRIPTS,
                            &read->permitted);
}

static int copy_bytes(void *pointer)
{
    MemoryRead *read = pointer;
    return (int)SYS(
        pread(read->pinned->memory, read->bytes, read->size, (off_t)read->runtime_address));
}

static int copy_pages(void *pointer)
{
    MemoryRead *read = pointer;
    uint8_t *next = read->bytes;
    VEC_FOREACH (page, &read->pages) {
        if (*page &&
            pread(read->pinned->memory, next, NEED_PAGE_BYTES, (off_t)*page) != NEED_PAGE_BYTES)
            *page = 0;
        next += NEED_PAGE_BYTES;
    }
    return 0;
}

static void put_pages(const MemoryRead *read, Buffer *out)
{
    for (size_t i = 0; i < read->pages.count; i++)
        buffer_put_blob(out, read->bytes + i * NEED_PAGE_BYTES,
                        read->pages.items[i] ? NEED_PAGE_BYTES : 0);
}

static void read_destroy(void *pointer)
{
    MemoryRead *read = pointer;
    pinned_file_unref(read->pinned);
    VEC_DEINIT(&read->permitted);
    VEC_DEINIT(&read->pages);
    free(read);
}

static int deliver(void *pointer, int result)
{
    const Delivery *delivery = pointer;
    TRY(result);
    if (delivery->out_permitted)
        *delivery->out_permitted = TAKE(delivery->read->permitted);
    else if (delivery->pages)
        put_pages(delivery->read, delivery->out_bytes);
    else
        buffer_append(delivery->out_bytes, delivery->read->bytes, (size_t)result);
    return 0;
}

/* Stuck reads are counted by user, so that nobody can take all the threads. */
static int run_timed(MemoryBroker *memory, int (*run)(void *), uint64_t runtime_address,
                     size_t size, Delivery delivery)
{
    if (memory->waited_ns >= WAIT_MAX_NS)
        return -ETIME;
    delivery.read = TRY_ALLOC(malloc(sizeof(MemoryRead) + size));
    *delivery.read = (MemoryRead){.pinned = pinned_file_ref(memory->pinned),
                                  .runtime_address = runtime_address,
                                  .size = size};
    if (delivery.pages)
        delivery.read->pages = TAKE(*delivery.pages);
    TimedCallPlan plan = {
        .run = run,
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

static int list_once(MemoryBroker *memory)
{
    if (!memory->pinned || memory->pinned->maps < 0)
        return -EACCES;
    if (!memory->is_listed) {
        memory->is_listed = true;
        TRY(run_timed(memory, list_permitted, 0, 0,
                      (Delivery){.out_permitted = &memory->permitted}));
    }
    return memory->permitted.count == 0 ? -ESRCH : 0;
}

static int copy(MemoryBroker *memory, uint64_t runtime_address, size_t size, Buffer *out)
{
    TRY(list_once(memory));
    size = MIN(size, permitted_bytes(memory, runtime_address));
    if (size == 0)
        return -EACCES;
    return run_timed(memory, copy_bytes, runtime_address, size, (Delivery){.out_bytes = out});
}

static int copy_many(MemoryBroker *memory, U64Vec *pages, Buffer *out)
{
    TRY(list_once(memory));
    VEC_FOREACH (page, pages)
        if (permitted_bytes(memory, *page) < NEED_PAGE_BYTES)
            *page = 0;
    return run_timed(memory, copy_pages, 0, pages->count * NEED_PAGE_BYTES,
                     (Delivery){.out_bytes = out, .pages = pages});
}

/* `body` is for a copy that has succeeded. */
static int give(const MessageSocket *peer, Buffer *body, int result)
{
    if (result < 0) {
        buffer_truncate(body, 0);
        buffer_put_number(body, (uint64_t)-result);
    }
    return message_send(peer, GIVE_MEMORY, body, -1);
}

int memory_broker_serve(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer)
{
    Cursor in = cursor_of(need->data, need->size);
    uint64_t runtime_address = cursor_number(&in, UINT64_MAX);
    size_t size = cursor_number(&in, NEED_MEMORY_MAX_BYTES);
    TRY(cursor_status(&in));

    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, 0);
    return give(peer, &body, copy(memory, runtime_address, size, &body));
}

int memory_broker_serve_pages(MemoryBroker *memory, const Buffer *need, const MessageSocket *peer)
{
    AUTO_VEC U64Vec pages = {0};
    Cursor in = cursor_of(need->data, need->size);
    while (in.left > 0 && pages.count < NEED_PAGES_MAX)
        TRY(VEC_PUSH(&pages, cursor_number(&in, UINT64_MAX)));
    if (in.failed || in.left > 0)
        return -EBADMSG;

    CLEANUP(buffer_deinit) Buffer body = {0};
    buffer_put_number(&body, 0);
    return give(peer, &body, copy_many(memory, &pages, &body));
}

void memory_broker_deinit(MemoryBroker *memory)
{
    VEC_DEINIT(&memory->permitted);
}
