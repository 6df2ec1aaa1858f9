#include "export/formats/rare-functions.h"

#include <assert.h>
#include <string.h>

#include "common/base/sort.h"
#include "common/profile/own-frame.h"

enum { BYTES_BESIDE_NAME = 40 }; /* of a function: its module, and a node of the call tree */

static uint32_t own_symbol(const Profile *profile, const ProfileEntry *entry)
{
    return profile->catalog.locations.items[own_location(profile, entry)].symbol;
}

/* Lists each symbol's own samples and its position, the rarest first. */
static int rank_symbols(const Profile *profile, KeyedList *ranked)
{
    for (size_t i = 0; i < profile->catalog.symbols.count; i++)
        TRY(VEC_PUSH(ranked, (Keyed){.value = i}));
    VEC_FOREACH (entry, &profile->entries) {
        assert(ranked->items);
        ranked->items[own_symbol(profile, entry)].key += entry->count.samples;
    }
    return sort_keyed_alone(ranked->items, ranked->count);
}

int rare_functions_drop(Profile *profile, size_t max_bytes)
{
    AUTO_VEC KeyedList ranked = {0};
    TRY(rank_symbols(profile, &ranked));
    AUTO_FREE bool *dropped = TRY_ALLOC(calloc(ranked.count + 1, sizeof(*dropped)));
    size_t bytes = 0;
    for (size_t i = ranked.count; i-- > 0 && ranked.items[i].key > 0;) {
        const Symbol *symbol = &profile->catalog.symbols.items[ranked.items[i].value];
        bytes += strlen(profile_text(profile, symbol->name)) + BYTES_BESIDE_NAME;
        dropped[ranked.items[i].value] = bytes > max_bytes;
    }
    if (bytes <= max_bytes)
        return 0;

    uint32_t placeholder = TRY(catalog_add_placeholder(&profile->catalog, NAME_THINNED));
    uint32_t stack = TRY(profile_add_stack(profile, &placeholder, 1, false));
    VEC_FOREACH (entry, &profile->entries)
        if (dropped[own_symbol(profile, entry)])
            entry->key.stack = stack;
    return 1;
}
