#include "query/selection/stack-filter.h"

#include "common/profile/own-frame.h"
#include "common/profile/scripts.h"
#include "query/selection/named-functions.h"

enum { MARK_FOCUS = 1, MARK_IGNORE = 2, MARK_THINNED = 4 };

static void mark_functions(StackFilter *filter, const TextList *functions, uint8_t mark)
{
    const Catalog *catalog = &filter->profile->catalog;
    VEC_FOREACH (text, functions) {
        WantedFunction wanted =
            function_prefer_exact(selection_wanted_function(filter->selection, *text), catalog);
        for (uint32_t i = 0; i < filter->marks.count; i++)
            if (location_has_function(catalog, i, wanted))
                filter->marks.items[i] |= mark;
    }
}

int stack_filter_init(StackFilter *filter, const Selection *selection, const Profile *profile)
{
    const Catalog *catalog = &profile->catalog;
    *filter = (StackFilter){.selection = selection, .profile = profile};
    if (!selection_chooses_stacks(selection))
        return 0;
    filter->hides_runtime = selection_hides_runtime(selection, catalog);
    VEC_FOREACH (module, &catalog->modules)
        TRY(VEC_PUSH(&filter->modules, match_module(selection, catalog, module)));
    for (uint32_t i = 0; i < catalog->locations.count; i++)
        TRY(VEC_PUSH(&filter->marks, location_is_thinned(catalog, i) ? MARK_THINNED : 0));
    mark_functions(filter, &selection->focus, MARK_FOCUS);
    mark_functions(filter, &selection->ignore, MARK_IGNORE);
    return 0;
}

void stack_filter_deinit(StackFilter *filter)
{
    VEC_DEINIT(&filter->marks);
    VEC_DEINIT(&filter->modules);
}

static bool is_module_chosen(const StackFilter *filter, const ProfileEntry *entry)
{
    const Profile *profile = filter->profile;
    const Stack *stack = &profile->stacks.items[entry->key.stack];
    OwnFrame own = filter->hides_runtime
                       ? own_frame_shown(profile, stack, entry->key.wait != WAIT_NONE)
                       : own_frame(profile, entry);
    const Module *module =
        location_module(&profile->catalog, profile_frames(profile, stack)[own.position]);
    return filter->modules.items[module - profile->catalog.modules.items];
}

static unsigned marks_of(const StackFilter *filter, const Stack *stack)
{
    const Profile *profile = filter->profile;
    bool hides = filter->hides_runtime && stack_has_script(profile, stack);
    unsigned marks = 0;
    for (uint32_t i = hides ? stack_first_shown(profile, stack) : 0; i < stack->depth; i++) {
        uint32_t location = profile_frames(profile, stack)[i];
        if (!hides || !location_is_of_runtime(&profile->catalog, location))
            marks |= filter->marks.items[location];
    }
    return marks;
}

StackChoice stack_filter_judge(const StackFilter *filter, const ProfileEntry *entry)
{
    const Selection *selection = filter->selection;
    if (!selection_chooses_stacks(selection))
        return (StackChoice){.chosen = true};
    unsigned marks = marks_of(filter, &filter->profile->stacks.items[entry->key.stack]);
    if ((marks & MARK_IGNORE) || (selection->modules.count > 0 && !is_module_chosen(filter, entry)))
        return (StackChoice){.chosen = false};
    bool chosen = selection->focus.count == 0 || (marks & MARK_FOCUS);
    return (StackChoice){chosen,
                         (marks & MARK_THINNED) && (!chosen || selection->ignore.count > 0)};
}
