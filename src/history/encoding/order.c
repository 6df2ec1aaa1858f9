#include "history/encoding/order.h"

#include <string.h>

typedef struct Sorter {
    const Profile *profile;
    const Order *order;
} Sorter;

typedef uint64_t KeyOf(const Sorter *sorter, uint32_t position);
typedef int Comparison(const void *a, const void *b, void *sorter);

static int start_ranking(Ranking *ranking, size_t count)
{
    TRY(VEC_EXTEND(&ranking->positions, count));
    TRY(VEC_EXTEND(&ranking->ranks, count));
    for (uint32_t i = 0; i < count; i++)
        ranking->positions.items[i] = i;
    return 0;
}

static void set_ranks(Ranking *ranking)
{
    for (uint32_t rank = 0; rank < ranking->positions.count; rank++)
        ranking->ranks.items[ranking->positions.items[rank]] = rank;
}

static int rank_by_comparison(Sorter *sorter, Ranking *ranking, size_t count, Comparison *compare)
{
    TRY(start_ranking(ranking, count));
    if (count > 1)
        qsort_r(ranking->positions.items, count, sizeof(uint32_t), compare, sorter);
    set_ranks(ranking);
    return 0;
}

static int sort_by_key(const Sorter *sorter, U32Vec *positions, KeyOf *key_of)
{
    AUTO_VEC KeyedList keyed = {0};
    TRY(VEC_RESERVE(&keyed, positions->count));
    VEC_FOREACH (position, positions)
        TRY(VEC_PUSH(&keyed, (Keyed){key_of(sorter, *position), *position}));
    TRY(sort_keyed_alone(keyed.items, keyed.count));
    for (size_t i = 0; i < keyed.count; i++)
        positions->items[i] = (uint32_t)keyed.items[i].value;
    return 0;
}

static int rank_by_keys(const Sorter *sorter, Ranking *ranking, size_t count, KeyOf *major,
                        KeyOf *minor)
{
    TRY(start_ranking(ranking, count));
    TRY(sort_by_key(sorter, &ranking->positions, minor));
    TRY(sort_by_key(sorter, &ranking->positions, major));
    set_ranks(ranking);
    return 0;
}

static int compare_modules(const void *a, const void *b, void *context)
{
    const Catalog *catalog = &((const Sorter *)context)->profile->catalog;
    const Module *left = &catalog->modules.items[*(const uint32_t *)a];
    const Module *right = &catalog->modules.items[*(const uint32_t *)b];
    return strcmp(catalog_text(catalog, left->name), catalog_text(catalog, right->name))
               ?: strcmp(catalog_text(catalog, left->build_id),
                         catalog_text(catalog, right->build_id));
}

static uint64_t symbol_module(const Sorter *sorter, uint32_t symbol)
{
    return sorter->order->modules.ranks
        .items[sorter->profile->catalog.symbols.items[symbol].module];
}

static uint64_t symbol_address(const Sorter *sorter, uint32_t symbol)
{
    return sorter->profile->catalog.symbols.items[symbol].address;
}

static uint64_t location_symbol(const Sorter *sorter, uint32_t location)
{
    return sorter->order->symbols.ranks
        .items[sorter->profile->catalog.locations.items[location].symbol];
}

static uint64_t location_offset(const Sorter *sorter, uint32_t location)
{
    return sorter->profile->catalog.locations.items[location].offset;
}

static int find_stack_kinds(const Profile *profile, U32Vec *kinds)
{
    TRY(VEC_EXTEND(kinds, profile->stacks.count));
    VEC_FOREACH (entry, &profile->entries)
        if (profile_kind_of(profile, entry) == SAMPLE_WAITING)
            kinds->items[entry->key.stack] = SAMPLE_WAITING;
    VEC_FOREACH (entry, &profile->entries)
        if (profile_kind_of(profile, entry) == SAMPLE_ON_CPU)
            kinds->items[entry->key.stack] = SAMPLE_ON_CPU;
    return 0;
}

static int compare_stacks(const void *a, const void *b, void *context)
{
    const Sorter *sorter = context;
    const uint32_t *kinds = sorter->order->stack_kinds.items;
    if (kinds[*(const uint32_t *)a] != kinds[*(const uint32_t *)b])
        return COMPARE(kinds[*(const uint32_t *)a], kinds[*(const uint32_t *)b]);
    const uint32_t *ranks = sorter->order->locations.ranks.items;
    const Stack *left = &sorter->profile->stacks.items[*(const uint32_t *)a];
    const Stack *right = &sorter->profile->stacks.items[*(const uint32_t *)b];
    const uint32_t *left_frame = profile_frames(sorter->profile, left) + left->depth;
    const uint32_t *right_frame = profile_frames(sorter->profile, right) + right->depth;
    for (uint32_t depth = MIN(left->depth, right->depth); depth > 0; depth--)
        if (*--left_frame != *--right_frame)
            return COMPARE(ranks[*left_frame], ranks[*right_frame]);
    return COMPARE(left->depth, right->depth) ?: COMPARE(left->truncated, right->truncated);
}

static uint64_t entry_stack(const Sorter *sorter, uint32_t position)
{
    const ProfileEntry *entry = &sorter->profile->entries.items[position];
    return (uint64_t)profile_kind_of(sorter->profile, entry) << 32 |
           sorter->order->stacks.ranks.items[entry->key.stack];
}

static uint64_t entry_thread(const Sorter *sorter, uint32_t entry)
{
    return sorter->profile->entries.items[entry].key.thread;
}

static uint64_t bucket_entry(const Sorter *sorter, uint32_t bucket)
{
    return sorter->order->entries.ranks.items[sorter->profile->buckets.items[bucket].entry];
}

static uint64_t bucket_second(const Sorter *sorter, uint32_t bucket)
{
    return sorter->profile->buckets.items[bucket].second;
}

static uint64_t cumulative_group(const Sorter *sorter, uint32_t position)
{
    const Cumulative *total = &sorter->profile->cumulative.items[position];
    return (uint64_t)total->thread << 32 | total->cgroup;
}

static uint64_t cumulative_location(const Sorter *sorter, uint32_t position)
{
    return sorter->order->locations.ranks
        .items[sorter->profile->cumulative.items[position].location];
}

static uint64_t usage_source(const Sorter *sorter, uint32_t position)
{
    const Usage *usage = &sorter->profile->usage.items[position];
    return (uint64_t)usage->source << 32 | usage->scope;
}

static uint64_t usage_subject(const Sorter *sorter, uint32_t position)
{
    const Usage *usage = &sorter->profile->usage.items[position];
    return usage->scope == USAGE_OF_PROCESS ? usage->process : usage->cgroup;
}

int order_init(Order *order, const Profile *profile)
{
    const Catalog *catalog = &profile->catalog;
    Sorter sorter = {profile, order};
    TRY(rank_by_comparison(&sorter, &order->modules, catalog->modules.count, compare_modules));
    TRY(rank_by_keys(&sorter, &order->symbols, catalog->symbols.count, symbol_module,
                     symbol_address));
    TRY(rank_by_keys(&sorter, &order->locations, catalog->locations.count, location_symbol,
                     location_offset));
    TRY(find_stack_kinds(profile, &order->stack_kinds));
    TRY(rank_by_comparison(&sorter, &order->stacks, profile->stacks.count, compare_stacks));
    TRY(rank_by_keys(&sorter, &order->entries, profile->entries.count, entry_stack, entry_thread));
    TRY(rank_by_keys(&sorter, &order->cumulative, profile->cumulative.count, cumulative_group,
                     cumulative_location));
    TRY(rank_by_keys(&sorter, &order->usage, profile->usage.count, usage_source, usage_subject));
    return rank_by_keys(&sorter, &order->buckets, profile->buckets.count, bucket_entry,
                        bucket_second);
}

void order_deinit(Order *order)
{
    Ranking *rankings[] = {&order->modules, &order->symbols, &order->locations,  &order->stacks,
                           &order->entries, &order->buckets, &order->cumulative, &order->usage};
    VEC_DEINIT(&order->stack_kinds);
    for (size_t i = 0; i < ARRAY_LEN(rankings); i++) {
        VEC_DEINIT(&rankings[i]->positions);
        VEC_DEINIT(&rankings[i]->ranks);
    }
}
