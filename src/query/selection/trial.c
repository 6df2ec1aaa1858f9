#include "query/selection/trial.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/cgroup-pattern.h"

static TextList only_value(const Trial *trial)
{
    return (TextList){.items = &trial->value->text, .count = 1};
}

static int add_example(FilterValue *value, const char *name)
{
    if (*name && value->examples.count <= EXAMPLES_SHOWN)
        TRY(text_list_intern(&value->examples, name));
    return 0;
}

/* Offers a name that exists, which people may also spell as the first `size` bytes of another. */
static int offer_as(Trial *trial, const char *name, const char *spelling, size_t size)
{
    TRY(add_example(trial->value, name));
    return nearest_consider_as(&trial->value->nearest, name, spelling, size);
}

static int offer(Trial *trial, const char *name)
{
    return offer_as(trial, name, name, strlen(name));
}

static int try_event(Trial *trial)
{
    trial->alone.events = only_value(trial);
    VEC_FOREACH (event, &trial->profile->events) {
        trial->value->matched |= match_event(&trial->alone, trial->profile, event);
        if (event->kind == trial->alone.kind)
            TRY(offer(trial, profile_text(trial->profile, event->name)));
    }
    return 0;
}

/* People leave out the domain. */
int trial_offer_host(Trial *trial, const char *host)
{
    TRY(offer(trial, host));
    return offer_as(trial, host, host, strcspn(host, "."));
}

static int try_host(Trial *trial)
{
    const Profile *profile = trial->profile;
    trial->alone.hosts = only_value(trial);
    for (uint32_t i = 0; i < profile->sources.count; i++) {
        const char *host = profile_text(profile, profile->sources.items[i].host);
        trial->value->matched |= match_source(&trial->alone, profile, i);
        TRY(trial_offer_host(trial, host));
    }
    return 0;
}

static int try_label(Trial *trial)
{
    const Profile *profile = trial->profile;
    trial->alone.labels = only_value(trial);
    VEC_FOREACH (label, &profile->labels) {
        trial->value->matched |= match_source(&trial->alone, profile, label->source);
        CLEANUP(buffer_deinit) Buffer pair = {0};
        buffer_printf(&pair, "%s=%s", profile_text(profile, label->key),
                      profile_text(profile, label->value));
        TRY(buffer_status(&pair));
        TRY(offer(trial, pair.data));
    }
    return 0;
}

static bool is_candidate(const Trial *trial, const Process *process)
{
    return trial->candidates->processes.items[process - trial->profile->processes.items];
}

static int try_comm(Trial *trial)
{
    const Profile *profile = trial->profile;
    trial->alone.comms = only_value(trial);
    VEC_FOREACH (process, &profile->processes) {
        if (!is_candidate(trial, process))
            continue;
        const char *exe = profile_text(profile, process->exe);
        trial->value->matched |= match_process(&trial->alone, profile, process);
        TRY(offer(trial, profile_text(profile, process->name)));
        TRY(nearest_consider(&trial->value->nearest,
                             strchr(trial->value->text, '/') ? exe : basename(exe)));
    }
    return 0;
}

static int try_user(Trial *trial)
{
    const Profile *profile = trial->profile;
    trial->alone.users = only_value(trial);
    VEC_FOREACH (process, &profile->processes) {
        if (!is_candidate(trial, process) || process->lineage.uid_plus_one == 0)
            continue;
        char uid[sizeof("4294967295")];
        snprintf(uid, sizeof(uid), "%" PRIu32, process->lineage.uid_plus_one - 1);
        trial->value->matched |= match_process(&trial->alone, profile, process);
        TRY(process->lineage.user ? offer(trial, profile_text(profile, process->lineage.user))
                                  : add_example(trial->value, uid));
    }
    return 0;
}

/* The id of a thread leads to its process. A pid that merely looks alike means nothing. */
static int try_pid(Trial *trial)
{
    const Profile *profile = trial->profile;
    uint32_t wanted = (uint32_t)strtoul(trial->value->text, NULL, 10);
    VEC_FOREACH (process, &profile->processes)
        trial->value->matched |=
            is_candidate(trial, process) && process->pid == wanted && wanted != PID_MERGED;
    VEC_FOREACH (thread, &profile->threads) {
        if (!trial->candidates->threads.items[thread - profile->threads.items])
            continue;
        const Process *process = &profile->processes.items[thread->process];
        if (process->pid == PID_MERGED) {
            trial->value->maybe_merged = true;
            continue;
        }
        CLEANUP(buffer_deinit) Buffer name = {0};
        buffer_printf(&name, "%" PRIu32 " (%s)", process->pid,
                      profile_text(profile, process->name));
        TRY(buffer_status(&name));
        const char *typed = trial->value->text;
        TRY(thread->tid == wanted ? offer_as(trial, name.data, typed, strlen(typed))
                                  : add_example(trial->value, name.data));
    }
    return 0;
}

static bool is_candidate_thread(const Trial *trial, const Thread *thread)
{
    const Profile *profile = trial->profile;
    const Process *process = &profile->processes.items[thread->process];
    return trial->candidates->threads.items[thread - profile->threads.items] &&
           profile->sources.items[process->source].step_seconds == 0;
}

static int try_thread(Trial *trial)
{
    const Profile *profile = trial->profile;
    trial->alone.threads = only_value(trial);
    VEC_FOREACH (thread, &profile->threads) {
        if (!is_candidate_thread(trial, thread))
            continue;
        trial->value->matched |= match_thread(&trial->alone, profile, thread);
        TRY(offer(trial, profile_text(profile, thread->name)));
    }
    return 0;
}

/* The id of a process leads to its threads. */
static int try_tid(Trial *trial)
{
    const Profile *profile = trial->profile;
    const char *typed = trial->value->text;
    uint32_t wanted = (uint32_t)strtoul(typed, NULL, 10);
    VEC_FOREACH (thread, &profile->threads) {
        if (!is_candidate_thread(trial, thread))
            continue;
        trial->value->matched |= thread->tid == wanted;
        CLEANUP(buffer_deinit) Buffer name = {0};
        buffer_printf(&name, "%" PRIu32 " (%s)", thread->tid, profile_text(profile, thread->name));
        TRY(buffer_status(&name));
        TRY(profile->processes.items[thread->process].pid == wanted
                ? offer_as(trial, name.data, typed, strlen(typed))
                : add_example(trial->value, name.data));
    }
    return 0;
}

/* Each profile has thousands of functions, and nearly all were in the last one too. */
static int offer_function(Trial *trial, StringId name_id, StringId linkage_name)
{
    FilterValue *value = trial->value;
    const char *name = profile_text(trial->profile, name_id);
    uint64_t hash = hash_bytes(name, strlen(name));
    if (map_get(&value->offered, hash))
        return 0;
    TRY(map_put(&value->offered, hash, value->text));
    TRY(add_example(value, name));
    return function_offer(&value->nearest, name, profile_text(trial->profile, linkage_name));
}

static int try_function(Trial *trial)
{
    const Catalog *catalog = &trial->profile->catalog;
    FilterValue *value = trial->value;
    value->matched = catalog_has_function(
        catalog, (WantedFunction){value->text, function_may_be_pattern(value->text)});
    if (value->matched)
        return 0;
    VEC_FOREACH (symbol, &catalog->symbols)
        TRY(offer_function(trial, symbol->name, symbol->linkage_name));
    VEC_FOREACH (inlined, &catalog->inlined)
        TRY(offer_function(trial, inlined->name, 0));
    return 0;
}

static int try_module(Trial *trial)
{
    const Catalog *catalog = &trial->profile->catalog;
    trial->alone.modules = only_value(trial);
    VEC_FOREACH (module, &catalog->modules) {
        const char *path = catalog_text(catalog, module->name);
        trial->value->matched |= match_module(&trial->alone, catalog, module);
        TRY(offer(trial, strchr(trial->value->text, '/') ? path : basename(path)));
    }
    return 0;
}

/* Calls `offer_path` for each cgroup, and for those above it. */
static int try_cgroups(Trial *trial, int (*offer_path)(Trial *, const char *))
{
    const Profile *profile = trial->profile;
    VEC_FOREACH (cgroup, &trial->candidates->cgroups) {
        AUTO_FREE char *path = TRY_ALLOC(strdup(profile_text(profile, *cgroup)));
        trial->value->matched |= match_cgroup(&trial->alone, path);
        for (char *slash; (slash = strrchr(path, '/')); *slash = '\0')
            TRY(offer_path(trial, path));
    }
    return 0;
}

/* People leave out the start of a path, and the end of its last name. */
static int offer_cgroup(Trial *trial, const char *path)
{
    const char *typed = trial->value->nearest.typed;
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
        const char *spelling = tail + (*tail == '/' && typed[0] != '/');
        const char *rest = text_after(spelling, typed);
        TRY(offer_as(trial, path, spelling, strlen(rest && !strchr(rest, '/') ? typed : spelling)));
    }
    return 0;
}

/* People leave out the type of a unit. */
static int offer_unit(Trial *trial, const char *path)
{
    const char *unit = basename(path);
    const char *type = strrchr(unit, '.');
    TRY(offer(trial, unit));
    return type ? offer_as(trial, unit, unit, (size_t)(type - unit)) : 0;
}

static int try_cgroup(Trial *trial)
{
    trial->alone.cgroups = only_value(trial);
    trial->value->nearest.typed = cgroup_pattern_skip_mount(trial->value->text);
    return try_cgroups(trial, offer_cgroup);
}

static int try_unit(Trial *trial)
{
    trial->alone.units = only_value(trial);
    return try_cgroups(trial, offer_unit);
}

const FilterKinds filter_kinds = {
    .event = {"event", try_event, false},
    .host = {"host", try_host, false},
    .label = {"label", try_label, false},
    .comm = {"comm", try_comm, true},
    .cgroup = {"cgroup", try_cgroup, true},
    .unit = {"unit", try_unit, true},
    .pid = {"pid", try_pid, true},
    .user = {"uid", try_user, true},
    .tid = {"tid", try_tid, true},
    .thread = {"thread", try_thread, true},
    .focus = {"focus", try_function, true},
    .ignore = {"ignore", try_function, true},
    .module = {"module", try_module, true},
};
