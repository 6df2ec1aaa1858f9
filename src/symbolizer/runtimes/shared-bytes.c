#include "symbolizer/runtimes/shared-bytes.h"

#include <string.h>

#include "common/base/hash.h"
#include "common/base/map.h"

/* Of two different ones with the same hash, the second is left out, and so is not shared. */
static Map by_hash;

SharedBytes *shared_bytes_get(const Buffer *buffer)
{
    const char *data = buffer_text(buffer);
    uint64_t hash = hash_bytes(data, buffer->size);
    SharedBytes *known = map_get(&by_hash, hash);
    if (known && known->size == buffer->size && memcmp(known->data, data, known->size) == 0) {
        known->references++;
        return known;
    }

    AUTO_FREE SharedBytes *bytes = malloc(sizeof(*bytes) + buffer->size);
    if (!bytes || (!known && map_put(&by_hash, hash, bytes) < 0))
        return NULL;
    *bytes = (SharedBytes){.hash = hash, .references = 1, .size = buffer->size};
    memcpy(bytes->data, data, buffer->size);
    return TAKE(bytes);
}

void shared_bytes_unref(SharedBytes *bytes)
{
    if (--bytes->references > 0)
        return;
    if (map_get(&by_hash, bytes->hash) == bytes)
        map_remove(&by_hash, bytes->hash);
    free(bytes);
}
