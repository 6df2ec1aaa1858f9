#include "daemon/symbolization/memory-broker.h"

#include "common/base/sort.h"

typedef struct MemoryRead {
    const PinnedFile *pinned;
    Permitted *permitted;
    Buffer *reply;
    size_t size; /* at each address */
    size_t count;
    uint64_t addresses[NEED_PAGES_MAX];
} MemoryRead;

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
    AddressRanges *ranges = &read->permitted->ranges;
    if (read->permitted->is_listed)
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
    read->permitted->is_listed = true;
    TRY(proc_read_ranges(read->pinned->maps, with_data, ranges));
    return ranges->count > 0 ? 0 : -ESRCH;
}

/* Appends as many of the bytes at an address as lie in its mapping, and returns their number. */
static int copy_bytes(MemoryRead *read, uint64_t runtime_address)
{
    size_t size = MIN(read->size, bytes_within(&read->permitted->ranges, runtime_address));
    if (size == 0)
        return -EACCES;
    size_t start = read->reply->size;
    void *room = TRY_ALLOC(buffer_extend(read->reply, size));
    int r = (int)SYS(pread(read->pinned->memory, room, size, (off_t)runtime_address));
    buffer_truncate(read->reply, start + (size_t)MAX(r, 0));
    return r;
}

static int copy_page(MemoryRead *read, uint64_t runtime_address)
{
    size_t start = read->reply->size;
    buffer_put_number(read->reply, NEED_PAGE_BYTES);
    if (copy_bytes(read, runtime_address) != NEED_PAGE_BYTES) {
        buffer_truncate(read->reply, start);
        buffer_put_number(read->reply, 0);
    }
    return buffer_status(read->reply);
}

static int copy_all(MemoryRead *read, bool for_pages)
{
    if (!read->pinned || read->pinned->maps < 0)
        return -EACCES;
    /* Room for it all, or the pages would be moved each time that the buffer grows. */
    TRY_ALLOC(buffer_extend(read->reply, read->count * (read->size + sizeof(uint64_t))));
    buffer_truncate(read->reply, 0);
    buffer_put_number(read->reply, 0);
    for (size_t i = 0; i < read->count; i++) {
        uint64_t address = read->addresses[i];
        TRY(find_mapping(read, address));
        TRY(for_pages ? copy_page(read, address) : copy_bytes(read, address));
    }
    return 0;
}

static int read_need(MemoryRead *read, bool for_pages, const Buffer *need)
{
    Cursor in = cursor_of(need->data, need->size);
    while (in.left > 0 && read->count < (for_pages ? NEED_PAGES_MAX : 1))
        read->addresses[read->count++] = cursor_number(&in, UINT64_MAX);
    read->size = for_pages ? NEED_PAGE_BYTES : cursor_number(&in, NEED_MEMORY_MAX_BYTES);
    return in.failed || in.left > 0 ? -EBADMSG : 0;
}

int memory_broker_copy(Permitted *permitted, const PinnedFile *pinned, MessageType type,
                       const Buffer *need, Buffer *out_reply)
{
    MemoryRead read = {pinned, permitted, .reply = out_reply};
    TRY(read_need(&read, type == NEED_PAGES, need));
    int r = copy_all(&read, type == NEED_PAGES);
    if (r < 0) {
        buffer_truncate(out_reply, 0);
        buffer_put_number(out_reply, (uint64_t)-r);
    }
    return 0;
}
