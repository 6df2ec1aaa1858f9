#include "query/selection/foreign.h"

#include "export/formats/display-name.h"

enum { EVENTS_SHOWN = 8 };

static int check(Requirement requirement, Lacks lacks, const char *path, Error *error)
{
    for (const LackName *name = lack_names; name->lack; name++)
        if (name->lack & requirement.lacks & lacks)
            return ERROR(error, -ENODATA, "%s has no %s, which %s needs", path,
                         requirement.words ?: name->words, requirement.asker);
    return 0;
}

static int check_filters(const Selection *selection, Lacks lacks, const char *path, Error *error)
{
    const struct {
        bool is_given;
        Requirement requirement;
    } filters[] = {
        {selection->since_ns > 0, {LACKS_SECONDS, .asker = "--since"}},
        {selection->until_ns > 0, {LACKS_SECONDS, .asker = "--until"}},
        {selection->hosts.count > 0, {LACKS_HOST, .asker = "--host"}},
        {selection->comms.count > 0, {LACKS_PROGRAMS, .asker = "--comm"}},
        {selection->pids.count > 0, {LACKS_PIDS, .asker = "--pid"}},
        {selection->tids.count > 0, {LACKS_THREADS, .asker = "--tid"}},
        {selection->threads.count > 0, {LACKS_THREADS, .asker = "--thread"}},
        {selection->cgroups.count > 0, {LACKS_CGROUPS, .asker = "--cgroup"}},
        {selection->units.count > 0, {LACKS_CGROUPS, .asker = "--unit"}},
        {selection->modules.count > 0, {LACKS_MODULES, .asker = "--module"}},
        {selection->focus.count > 0, {LACKS_STACKS, .asker = "--focus"}},
        {selection->ignore.count > 0, {LACKS_STACKS, .asker = "--ignore"}},
        {selection->users.count > 0, SNAPSHOTS_ONLY("--uid", "users")},
        {selection->kind == SAMPLE_WAITING, SNAPSHOTS_ONLY("--waiting", "threads' waits")},
    };
    for (size_t i = 0; i < ARRAY_LEN(filters); i++)
        if (filters[i].is_given)
            TRY(check(filters[i].requirement, lacks, path, error));
    return 0;
}

static const ProfileEvent *first_selected_event(const Selection *selection, const Profile *profile)
{
    VEC_FOREACH (event, &profile->events)
        if (match_event(selection, profile, event))
            return event;
    return NULL;
}

static bool uses_event(const Selection *selection, const Profile *profile,
                       const ProfileEvent *event)
{
    return selection->one_event ? event == first_selected_event(selection, profile)
                                : match_event(selection, profile, event);
}

/* Appends the first few names of the events that an answer can be of. */
static int list_events(const Profile *profile, Buffer *out)
{
    size_t shown = 0;
    VEC_FOREACH (event, &profile->events)
        if (!event->has_negative_values && shown++ < EVENTS_SHOWN)
            buffer_printf(out, "%s%s", shown > 1 ? ", " : "", profile_text(profile, event->name));
    return buffer_status(out);
}

static int refuse_negative_values(const ProfileEvent *event, const char *path,
                                  const Profile *profile, Error *error)
{
    CLEANUP(buffer_deinit) Buffer others = {0};
    TRY(list_events(profile, &others));
    return ERROR(error, -ENODATA,
                 "%s has negative values of %s, as the difference of two profiles does; give those "
                 "two to perfsnap diff%s%s",
                 path, profile_text(profile, event->name),
                 others.size > 0 ? ", or choose with --event: " : "", buffer_text(&others));
}

int foreign_check_lacks(const Selection *selection, const char *path, const Profile *profile,
                        Error *error)
{
    Lacks lacks = profile->lacks;
    if (lacks == 0)
        return 0;
    VEC_FOREACH (event, &profile->events) {
        if (!uses_event(selection, profile, event))
            continue;
        if (event->has_negative_values)
            return refuse_negative_values(event, path, profile, error);
        lacks |= event->lacks_samples ? LACKS_SAMPLES : 0;
    }
    for (size_t i = 0; i < selection->requirement_count; i++)
        TRY(check(selection->requirements[i], lacks, path, error));
    return check_filters(selection, lacks, path, error);
}

int foreign_match_clock(const Selection *selection, Profile *profile)
{
    if (!selection->event_is_clock || first_selected_event(selection, profile) ||
        !(lacks_is_foreign(profile->lacks) || text_equal(selection->events.items[0], "cpu")))
        return 0;
    VEC_FOREACH (event, &profile->events) {
        if (event->kind == SAMPLE_ON_CPU && event_counts_time(profile, event)) {
            event->name = TRY(profile_add_text(profile, selection->events.items[0]));
            break;
        }
    }
    return 0;
}

static int explain_missing_event(const char *wanted, const char *path, const Profile *profile,
                                 Error *error)
{
    CLEANUP(buffer_deinit) Buffer names = {0};
    TRY(list_events(profile, &names));
    return ERROR(error, -ENODATA, "%s does not measure %s, but %s", path, wanted,
                 names.size > 0 ? names.data : "nothing");
}

int foreign_check_event(const Selection *selection, const Coverage *so_far, const char *path,
                        const Profile *profile, Error *error)
{
    if (!lacks_is_foreign(profile->lacks | so_far->lacks))
        return 0;
    const ProfileEvent *event = first_selected_event(selection, profile);
    if (!event)
        return selection->events.count > 0
                   ? explain_missing_event(selection->events.items[0], path, profile, error)
                   : 0;
    const char *unit = profile_text(profile, event->unit);
    if (selection->one_event && so_far->unit && !text_equal(so_far->unit, unit))
        return ERROR(error, -ENODATA, "%s measures %s in %s, and the files before it in %s", path,
                     profile_text(profile, event->name), unit, so_far->unit);
    return 0;
}

int foreign_explain_perf_data(const char *path, int code, Error *error)
{
    CLEANUP(buffer_deinit) Buffer quoted = {0};
    text_append_quoted(&quoted, path);
    TRY(buffer_status(&quoted));
    return ERROR(error, code,
                 "it is a file of perf's; convert it to folded stacks with: "
                 "perf script report stackcollapse -i %s -- --kernel > perf.folded",
                 buffer_text(&quoted));
}
