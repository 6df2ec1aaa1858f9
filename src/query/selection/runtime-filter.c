#include "query/selection/runtime-filter.h"

#include "common/profile/scripts.h"
#include "query/selection/named-functions.h"

typedef struct RuntimeFilter {
    Profile *profile;
    bool without_runtime;
    Languages without_languages;
    Profile shown; /* only its stacks */
    U32Vec frames;
} RuntimeFilter;

static void runtime_filter_deinit(RuntimeFilter *filter)
{
    profile_deinit(&filter->shown);
    VEC_DEINIT(&filter->frames);
}

/* Compiled code that is left out is what it would have been had the runtime not been read. */
static int list_without_languages(RuntimeFilter *filter, const Stack *stack)
{
    Catalog *catalog = &filter->profile->catalog;
    filter->frames.count = 0;
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint32_t location = profile_frames(filter->profile, stack)[i];
        Language language = location_module(catalog, location)->language;
        if (!languages_have(filter->without_languages, language)) {
            TRY(VEC_PUSH(&filter->frames, location));
        } else if (i == 0) {
            int module = TRY(catalog_add_module(catalog, MODULE_JIT, NULL));
            location = TRY(catalog_add_unknown_location(catalog, module, 0));
            TRY(VEC_PUSH(&filter->frames, location));
        }
    }
    return 0;
}

static void drop_runtime_frames(RuntimeFilter *filter, uint32_t first_shown)
{
    const Catalog *catalog = &filter->profile->catalog;
    uint32_t *frames = filter->frames.items;
    size_t kept = 0;
    for (size_t i = first_shown; i < filter->frames.count; i++) {
        bool repeats =
            kept > 0 && frames[kept - 1] == frames[i] && location_is_thinned(catalog, frames[i]);
        if (!repeats && !location_is_of_runtime(catalog, frames[i]))
            frames[kept++] = frames[i];
    }
    filter->frames.count = kept;
}

/* Returns its position among the stacks that are shown. */
static int add_shown_stack(RuntimeFilter *filter, const Stack *stack)
{
    const Profile *profile = filter->profile;
    if (profile_is_sums(profile)) {
        uint32_t own =
            profile_frames(profile, stack)[filter->without_runtime ? stack->depth - 1 : 0];
        return profile_add_stack(&filter->shown, &own, 1, stack->truncated);
    }
    TRY(list_without_languages(filter, stack));
    bool is_whole = filter->frames.count == stack->depth;
    if (filter->without_runtime && is_whole && stack_has_script(profile, stack))
        drop_runtime_frames(filter, stack_first_shown(profile, stack));
    return profile_add_stack(&filter->shown, filter->frames.items, filter->frames.count,
                             stack->truncated);
}

static int replace_stacks(RuntimeFilter *filter)
{
    Profile *profile = filter->profile;
    AUTO_FREE uint32_t *shown = TRY_ALLOC(calloc(profile->stacks.count + 1, sizeof(*shown)));
    VEC_FOREACH (entry, &profile->entries) {
        uint32_t *known = &shown[entry->key.stack]; /* plus one */
        if (*known == 0)
            *known =
                (uint32_t)TRY(add_shown_stack(filter, &profile->stacks.items[entry->key.stack])) +
                1;
        entry->key.stack = *known - 1;
    }
    profile_swap_stacks(profile, &filter->shown);
    return 0;
}

static void drop_runtime_totals(Profile *profile)
{
    size_t kept = 0;
    VEC_FOREACH (total, &profile->cumulative)
        if (!total->serves_script)
            profile->cumulative.items[kept++] = *total;
    profile->cumulative.count = kept;
}

int runtime_filter_apply(const Selection *selection, Profile *profile)
{
    Languages languages = catalog_languages(&profile->catalog);
    if (languages == 0)
        return 0;
    CLEANUP(runtime_filter_deinit)
    RuntimeFilter filter = {profile, .without_languages = selection->without_languages & languages};
    filter.without_runtime = selection_hides_runtime(selection, &profile->catalog);
    if (filter.without_runtime || filter.without_languages || profile_is_sums(profile))
        TRY(replace_stacks(&filter));
    if (filter.without_runtime)
        drop_runtime_totals(profile);
    return 0;
}
