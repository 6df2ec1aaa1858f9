#include "query/selection/pieces.h"

#include "common/base/clock.h"
#include "query/selection/filter.h"

#define PIECE_NS (600 * NS_PER_S)
#define PIECE_MIN_NS (60 * NS_PER_S)

static bool leaves_two_pieces(const Profile *profile, uint64_t ns)
{
    return ns >= profile->start_ns + PIECE_MIN_NS && ns + PIECE_MIN_NS <= profile->end_ns;
}

/* A time near the middle at which to cut, or 0. */
static uint64_t find_cut(const Profile *profile)
{
    uint64_t length_ns = profile->end_ns - profile->start_ns;
    if (length_ns <= PIECE_NS || (profile->lacks & LACKS_SECONDS))
        return 0;
    uint64_t cut_ns = (profile->start_ns + length_ns / 2 + PIECE_NS / 2) / PIECE_NS * PIECE_NS;
    VEC_FOREACH (source, &profile->sources)
        if (source->step_seconds > 0 && source->start_ns < cut_ns && cut_ns < source->end_ns)
            cut_ns = leaves_two_pieces(profile, source->end_ns) ? source->end_ns : source->start_ns;
    return leaves_two_pieces(profile, cut_ns) ? cut_ns : 0;
}

/* Returns a FilterResult. */
static int copy_span(Profile *profile, uint64_t since_ns, uint64_t until_ns, Profile *piece)
{
    CLEANUP(merge_deinit) Merge copy = {.profile = piece};
    TRY(merge_add(&copy, profile));
    Selection span = {.since_ns = since_ns, .until_ns = until_ns, .all_kinds = true};
    return filter_apply(&span, piece, &(FilterCounts){0});
}

/* Halves are copied, and then halved in turn, so that no sample is copied once for each piece. */
int pieces_add(BoundedMerge *merge, Profile *profile)
{
    uint64_t bounds[] = {0, bounded_merge_has_limit(merge) ? find_cut(profile) : 0, 0};
    if (bounds[1] == 0)
        return bounded_merge_add(merge, profile);
    for (size_t i = 0; i < 2; i++) {
        CLEANUP(profile_deinit) Profile half = {0};
        if (TRY(copy_span(profile, bounds[i], bounds[i + 1], &half)) != FILTER_NOTHING)
            TRY(pieces_add(merge, &half));
    }
    return 0;
}
