#include "query/selection/bounded-load.h"

#include "query/selection/pieces.h"

enum { COPIES = 3 }; /* the steps, their merge, and the tables of whatever writes it */

typedef struct BoundedLoad {
    BoundedMerge *merge;
    uint64_t held_max_bytes;
    bool keeps_usage;
} BoundedLoad;

/* What has been merged whole so far becomes the first input of a merge with a limit. */
static int impose_limit(BoundedMerge *merge, uint64_t held_max_bytes)
{
    CLEANUP(profile_deinit) Profile whole = TAKE(merge->profile);
    bounded_merge_deinit(merge);
    *merge = (BoundedMerge){.held_max_bytes = held_max_bytes};
    return pieces_add(merge, &whole);
}

/* It looks before it adds, so a single file, which is in memory already, stays whole. */
static int add_within(void *context, UNUSED const char *path, Profile *profile)
{
    BoundedLoad *load = context;
    if (!load->keeps_usage)
        VEC_DEINIT(&profile->usage);
    if (!bounded_merge_has_limit(load->merge) &&
        profile_estimate_bytes(&load->merge->profile) > load->held_max_bytes)
        TRY(impose_limit(load->merge, load->held_max_bytes));
    return pieces_add(load->merge, profile);
}

int selection_load_within(const Selection *selection, uint64_t memory_max_bytes,
                          ReadObserver *observer, BoundedMerge *merge, Coverage *coverage,
                          Error *error)
{
    if (memory_max_bytes == 0)
        return selection_load(selection, observer, &merge->profile, coverage, error);
    BoundedLoad load = {merge, .held_max_bytes = memory_max_bytes / COPIES,
                        .keeps_usage = selection->all_kinds};
    TRY(selection_read(selection, observer, add_within, &load, coverage, error));
    return bounded_merge_finish(merge);
}
