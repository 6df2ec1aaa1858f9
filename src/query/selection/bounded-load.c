#include "query/selection/bounded-load.h"

#include "query/selection/pieces.h"

enum { COPIES = 3 }; /* the steps, their merge, and the tables of whatever writes it */

typedef struct WholeLoad {
    BoundedMerge *merge;
    uint64_t held_max_bytes;
    bool too_large;
} WholeLoad;

static int add_pieces(void *context, UNUSED const char *path, Profile *profile)
{
    return pieces_add(context, profile);
}

int selection_load_for_page(const Selection *selection, ReadObserver *observer, BoundedMerge *merge,
                            Coverage *coverage, Error *error)
{
    return selection_read(selection, observer, add_pieces, merge, coverage, error);
}

/* It looks before it adds, so a single file, which may be a pipe, is never read again. */
static int add_whole(void *context, UNUSED const char *path, Profile *profile)
{
    WholeLoad *load = context;
    load->too_large = profile_estimate_bytes(&load->merge->profile) > load->held_max_bytes;
    return load->too_large ? -EFBIG : bounded_merge_add(load->merge, profile);
}

int selection_load_within(const Selection *selection, uint64_t memory_max_bytes,
                          ReadObserver *observer, BoundedMerge *merge, Coverage *coverage,
                          Error *error)
{
    if (memory_max_bytes == 0)
        return selection_load(selection, observer, &merge->profile, coverage, error);
    WholeLoad load = {merge, .held_max_bytes = memory_max_bytes / COPIES};
    int r = selection_read(selection, observer, add_whole, &load, coverage, error);
    if (!load.too_large)
        return r;

    bounded_merge_deinit(merge);
    coverage_deinit(coverage);
    *merge = (BoundedMerge){0};
    *coverage = (Coverage){0};
    bounded_merge_limit_memory(merge, load.held_max_bytes);
    TRY(selection_read(selection, observer, add_pieces, merge, coverage, error));
    return bounded_merge_finish(merge);
}
