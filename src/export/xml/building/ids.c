#include "export/xml/building/ids.h"

enum {
    NUMBER_MAX_DIGITS = 9,
    NUMBER_MAX_GAP = 16, /* a longer jump makes a name, so that the array follows the file's size */
};

void ids_deinit(Ids *ids)
{
    VEC_DEINIT(&ids->by_number);
    strings_deinit(&ids->names);
    VEC_DEINIT(&ids->by_name);
}

/* Reads an id of our own from the start of `text`. Returns its size, or 0. */
static inline size_t scan_numbered(const Ids *ids, Slice text, uint32_t *out)
{
    if (text.size < 2 || text.data[0] != ids->letter || text.data[1] == '0')
        return 0;
    size_t limit = MIN(text.size, (size_t)NUMBER_MAX_DIGITS + 1);
    size_t size = 1;
    uint32_t number = 0;
    for (; size < limit && text.data[size] >= '0' && text.data[size] <= '9'; size++)
        number = number * 10 + (uint32_t)(text.data[size] - '0');
    *out = number;
    return size > 1 && (size == text.size || text.data[size] == ' ') ? size : 0;
}

static uint32_t at(const U32Vec *positions, size_t i)
{
    return i < positions->count ? positions->items[i] : 0;
}

static int put(U32Vec *positions, size_t i, uint32_t position)
{
    TRY(VEC_EXTEND(positions, i + 1));
    if (positions->items[i] != 0)
        return -EEXIST;
    positions->items[i] = position + 1;
    return 0;
}

int ids_add(Ids *ids, Slice id, uint32_t position)
{
    uint32_t number;
    if (ids->by_name.count == 0 && scan_numbered(ids, id, &number) > 0 &&
        number <= ids->by_number.count + NUMBER_MAX_GAP)
        return put(&ids->by_number, number, position);
    if (ids_find(ids, id) >= 0)
        return -EEXIST;
    int name = TRY(strings_add_sized(&ids->names, id.data, id.size));
    return put(&ids->by_name, (size_t)name, position);
}

int ids_find(Ids *ids, Slice id)
{
    uint32_t number;
    uint32_t found = scan_numbered(ids, id, &number) > 0 ? at(&ids->by_number, number) : 0;
    if (found == 0 && ids->by_name.count > 0)
        found = at(&ids->by_name, (size_t)TRY(strings_add_sized(&ids->names, id.data, id.size)));
    return found > 0 ? (int)found - 1 : -ENOENT;
}

int ids_find_all(Ids *ids, Slice *list, U32Vec *out)
{
    TRY(VEC_RESERVE(out, list->size / 2 + 1));
    for (Slice rest = *list; rest.size > 0;) {
        uint32_t number;
        size_t size = scan_numbered(ids, (Slice){rest.data + 1, rest.size - 1}, &number);
        if (rest.data[0] == ' ' && size > 0 && at(&ids->by_number, number) > 0) {
            out->items[out->count++] = ids->by_number.items[number] - 1;
            rest = (Slice){rest.data + 1 + size, rest.size - 1 - size};
            continue;
        }
        *list = slice_take_word(&rest);
        if (list->size > 0) {
            int position = TRY(ids_find(ids, *list));
            out->items[out->count++] = (uint32_t)position;
        }
    }
    return 0;
}
