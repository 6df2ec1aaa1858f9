/* A symbolizer's NEED_MEMORY, after a byte that gives its length, and then a process's maps. */
#include "daemon/symbolization/memory-broker.h"
#include "fuzz.h"
#include "memory-file.h"

enum { MEMORY_BYTES = 2 * NEED_MEMORY_MAX_BYTES };

static void check_reply(const Buffer *reply, bool has_code)
{
    Cursor in = cursor_of(reply->data, reply->size);
    bool is_copied = cursor_number32(&in) == 0;
    if (in.left > (is_copied && has_code ? NEED_MEMORY_MAX_BYTES : 0))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t bytes[MEMORY_BYTES];
    if (size == 0 || data[0] >= size)
        return 0;
    const Buffer need = {.data = (char *)data + 1, .size = data[0]};
    const char *maps = need.data + need.size;
    size_t maps_bytes = size - 1 - need.size;

    CLEANUP(pinned_file_unrefp) PinnedFile *pinned = NULL;
    if (pinned_file_new(&pinned, PINNED_JIT, "[jit]") < 0)
        abort();
    pinned->maps = memory_file(maps, maps_bytes);
    pinned->memory = memory_file(bytes, sizeof(bytes));

    Permitted permitted = {0};
    CLEANUP(buffer_deinit) Buffer reply = {0};
    if (memory_broker_copy(&permitted, pinned, NEED_MEMORY, &need, &reply) == 0)
        check_reply(&reply, memchr(maps, 'x', maps_bytes));
    VEC_DEINIT(&permitted.ranges);
    return 0;
}
