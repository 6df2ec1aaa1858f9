#include "common/base/vec.h"

#include <string.h>

enum { FIRST_CAPACITY = 4 };

int vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t extra, size_t item_bytes)
{
    size_t needed;
    if (__builtin_add_overflow(count, extra, &needed))
        return -ENOMEM;
    size_t grown = MAX(needed, MAX(*capacity + *capacity / 2, (size_t)FIRST_CAPACITY));

    void *items;
    memcpy(&items, items_pointer, sizeof(items));
    items = TRY_ALLOC(reallocarray(items, grown, item_bytes));
    memcpy(items_pointer, &items, sizeof(items));
    *capacity = grown;
    return 0;
}

int vec_put(void *items, size_t *count, const void *source, size_t n, size_t item_bytes)
{
    if (n == 0)
        return 0;
    char *end = (char *)items + *count * item_bytes;
    if (source)
        memcpy(end, source, n * item_bytes);
    else
        memset(end, 0, n * item_bytes);
    *count += n;
    return 0;
}
