#include "export/xml/ids.h"

enum {
    NUMBER_MAX_DIGITS = 9,
    NUMBER_MAX_GAP = 16, /* after a longer jump, ids are hashed, which bounds the array */
};

void ids_deinit(Ids *ids)
{
    VEC_DEINIT(&ids->by_number);
    strings_deinit(&ids->names);
    VEC_DEINIT(&ids->by_name);
}

/* Reads an id such as `c12` from the start of `text`. Returns its size, or 0. */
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

static uint32_t entry_at(const U32Vec *entries, size_t i)
{
    return i < entries->count ? entries->items[i] : 0;
}

/* Returns the position plus one, 0 for an unknown id, or -ENOMEM. */
static int find_entry(Ids *ids, Slice id)
{
    uint32_t number;
    uint32_t entry = scan_numbered(ids, id, &number) > 0 ? entry_at(&ids->by_number, number) : 0;
    if (entry > 0 || ids->by_name.count == 0)
        return (int)entry;
    size_t name = (size_t)TRY(strings_add_sized(&ids->names, id.data, id.size));
    return (int)entry_at(&ids->by_name, name);
}

int ids_add(Ids *ids, Slice id, uint32_t position, Error *error)
{
    if (TRY(find_entry(ids, id)) > 0)
        return ERROR(error, -EBADMSG, "the id %.*s is used twice", SLICE_SHOWN(id));
    U32Vec *entries = &ids->by_number;
    uint32_t i;
    if (ids->by_name.count > 0 || scan_numbered(ids, id, &i) == 0 ||
        i > ids->by_number.count + NUMBER_MAX_GAP) {
        entries = &ids->by_name;
        i = TRY(strings_add_sized(&ids->names, id.data, id.size));
    }
    TRY(VEC_EXTEND(entries, i + 1));
    entries->items[i] = position + 1;
    return 0;
}

int ids_find(Ids *ids, Slice id, Error *error)
{
    int entry = TRY(find_entry(ids, id));
    if (entry == 0)
        return ERROR(error, -EBADMSG, "there is no %s with the id \"%.*s\"", ids->element,
                     SLICE_SHOWN(id));
    return entry - 1;
}

int ids_find_all(Ids *ids, Slice list, U32Vec *out, Error *error)
{
    TRY(VEC_RESERVE(out, list.size / 2 + 1));
    while (list.size > 0) {
        /* One space and a numbered id is the usual case, and is read in one pass. */
        uint32_t number;
        size_t size = scan_numbered(ids, (Slice){list.data + 1, list.size - 1}, &number);
        if (list.data[0] == ' ' && size > 0 && entry_at(&ids->by_number, number) > 0) {
            out->items[out->count++] = ids->by_number.items[number] - 1;
            list = (Slice){list.data + 1 + size, list.size - 1 - size};
            continue;
        }
        Slice id = slice_take_word(&list);
        if (id.size > 0) {
            int position = TRY(ids_find(ids, id, error));
            out->items[out->count++] = (uint32_t)position;
        }
    }
    return 0;
}
