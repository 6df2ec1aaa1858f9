#include "common/base/sort.h"

#include <string.h>

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    FEW = 32, /* so few items are sorted faster without the radix passes */
};

static bool is_sorted(const Keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (items[i - 1].key > items[i].key)
            return false;
    return true;
}

static void sort_by_insertion(Keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        Keyed item = items[i];
        size_t gap = i;
        for (; gap > 0 && items[gap - 1].key > item.key; gap--)
            items[gap] = items[gap - 1];
        items[gap] = item;
    }
}

static void sort_by_digit(const Keyed *from, Keyed *to, size_t count, unsigned shift)
{
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void sort_keyed(Keyed *items, Keyed *spare, size_t count)
{
    if (count <= FEW) {
        sort_by_insertion(items, count);
        return;
    }
    uint64_t differing_bits = 0;
    for (size_t i = 1; i < count; i++)
        differing_bits |= items[i].key ^ items[0].key;

    Keyed *sides[] = {items, spare};
    unsigned side = 0;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS)
        if ((differing_bits >> shift) % DIGITS != 0) {
            sort_by_digit(sides[side], sides[!side], count, shift);
            side = !side;
        }
    if (side != 0)
        memcpy(items, spare, count * sizeof(*items));
}

int sort_keyed_alone(Keyed *items, size_t count)
{
    if (count < 2 || is_sorted(items, count))
        return 0;
    AUTO_FREE Keyed *spare = TRY_ALLOC(calloc(count, sizeof(*spare)));
    sort_keyed(items, spare, count);
    return 0;
}
