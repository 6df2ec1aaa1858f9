#include "query/selection/unmatched.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/base/cgroup-pattern.h"

enum { EXAMPLES_SHOWN = 8 };

/* What ran, if CPU time is asked about; else what ran or waited; with `all_kinds`, all there is. */
typedef struct Candidates {
    VEC(bool) processes, threads; /* by position */
    VEC(bool) strings;            /* whether each is among `cgroups` */
    U32Vec cgroups;
} Candidates;

/* One value on one profile. `alone` is a selection that holds nothing but that value. */
typedef struct Trial {
    FilterValue *value;
    const Profile *profile;
    const Candidates *candidates;
    Selection alone;
} Trial;

struct FilterKind {
    const char *option;
    int (*try)(Trial *trial);
    bool of_samples; /* it selects within a snapshot, not among snapshots */
};

void unmatched_deinit(Unmatched *unmatched)
{
    VEC_FOREACH (value, &unmatched->values) {
        free(value->text);
        nearest_deinit(&value->nearest);
        text_list_deinit(&value->examples);
    }
    VEC_DEINIT(&unmatched->values);
}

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
static int offer_host(Trial *trial, const char *host)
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
        TRY(offer_host(trial, host));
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

static int try_function(Trial *trial)
{
    const Catalog *catalog = &trial->profile->catalog;
    FilterValue *value = trial->value;
    value->matched = catalog_has_function(
        catalog, (WantedFunction){value->text, function_may_be_pattern(value->text)});
    if (value->matched)
        return 0;
    VEC_FOREACH (symbol, &catalog->symbols) {
        TRY(add_example(value, catalog_text(catalog, symbol->name)));
        TRY(function_offer(&value->nearest, catalog_text(catalog, symbol->name),
                           catalog_text(catalog, symbol->linkage_name)));
    }
    VEC_FOREACH (inlined, &catalog->inlined)
        TRY(function_offer(&value->nearest, catalog_text(catalog, inlined->name), ""));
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

/* People leave out the start of a path. */
static int offer_cgroup(Trial *trial, const char *path)
{
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/')) {
        const char *spelling = tail + (*tail == '/' && trial->value->nearest.typed[0] != '/');
        TRY(offer_as(trial, path, spelling, strlen(spelling)));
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

static int add_value(Unmatched *unmatched, const FilterKind *kind, const char *text)
{
    TRY(VEC_RESERVE(&unmatched->values, 1));
    char *copy = TRY_ALLOC(strdup(text));
    unmatched->values.items[unmatched->values.count++] =
        (FilterValue){.kind = kind, .text = copy, .nearest.typed = copy};
    return 0;
}

static int add_values(Unmatched *unmatched, const FilterKind *kind, const TextList *texts)
{
    VEC_FOREACH (text, texts)
        TRY(add_value(unmatched, kind, *text));
    return 0;
}

static int add_numbers(Unmatched *unmatched, const FilterKind *kind, const U32Vec *numbers)
{
    VEC_FOREACH (number, numbers) {
        char text[sizeof("4294967295")];
        snprintf(text, sizeof(text), "%" PRIu32, *number);
        TRY(add_value(unmatched, kind, text));
    }
    return 0;
}

int unmatched_begin(Unmatched *unmatched, const Selection *selection)
{
    static const FilterKind event = {"event", try_event, false};
    static const FilterKind host = {"host", try_host, false};
    static const FilterKind label = {"label", try_label, false};
    static const FilterKind comm = {"comm", try_comm, true};
    static const FilterKind cgroup = {"cgroup", try_cgroup, true};
    static const FilterKind unit = {"unit", try_unit, true};
    static const FilterKind pid = {"pid", try_pid, true};
    static const FilterKind user = {"uid", try_user, true};
    static const FilterKind tid = {"tid", try_tid, true};
    static const FilterKind thread = {"thread", try_thread, true};
    static const FilterKind focus = {"focus", try_function, true};
    static const FilterKind ignore = {"ignore", try_function, true};
    static const FilterKind module = {"module", try_module, true};
    if (unmatched->begun)
        return 0;
    unmatched->begun = true;
    unmatched->sample_kind = selection->kind;
    unmatched->all_kinds = selection->all_kinds;
    TRY(add_values(unmatched, &event, &selection->events));
    TRY(add_values(unmatched, &host, &selection->hosts));
    TRY(add_values(unmatched, &label, &selection->labels));
    TRY(add_values(unmatched, &comm, &selection->comms));
    TRY(add_values(unmatched, &cgroup, &selection->cgroups));
    TRY(add_values(unmatched, &unit, &selection->units));
    TRY(add_values(unmatched, &user, &selection->users));
    TRY(add_values(unmatched, &thread, &selection->threads));
    TRY(add_values(unmatched, &focus, &selection->focus));
    TRY(add_values(unmatched, &ignore, &selection->ignore));
    TRY(add_values(unmatched, &module, &selection->modules));
    TRY(add_numbers(unmatched, &pid, &selection->pids));
    return add_numbers(unmatched, &tid, &selection->tids);
}

static void candidates_deinit(Candidates *candidates)
{
    VEC_DEINIT(&candidates->processes);
    VEC_DEINIT(&candidates->threads);
    VEC_DEINIT(&candidates->strings);
    VEC_DEINIT(&candidates->cgroups);
}

static int add_cgroup(Candidates *candidates, StringId cgroup)
{
    assert(candidates->strings.items);
    if (candidates->strings.items[cgroup])
        return 0;
    candidates->strings.items[cgroup] = true;
    return VEC_PUSH(&candidates->cgroups, cgroup);
}

static int find_candidates(const Unmatched *unmatched, const Profile *profile, Candidates *out)
{
    for (size_t i = 0; i < profile->processes.count; i++)
        TRY(VEC_PUSH(&out->processes, unmatched->all_kinds));
    TRY(VEC_EXTEND(&out->threads, profile->threads.count));
    TRY(VEC_EXTEND(&out->strings, strings_count(&profile->catalog.strings)));
    VEC_FOREACH (entry, &profile->entries) {
        if (!unmatched->all_kinds && unmatched->sample_kind == SAMPLE_ON_CPU &&
            profile->events.items[entry->key.event].kind != unmatched->sample_kind)
            continue;
        assert(out->threads.items && out->processes.items);
        out->threads.items[entry->key.thread] = true;
        out->processes.items[profile->threads.items[entry->key.thread].process] = true;
        TRY(add_cgroup(out, entry->key.cgroup));
    }
    for (size_t i = 0; unmatched->all_kinds && i < profile->usage.count; i++)
        TRY(add_cgroup(out, profile->usage.items[i].cgroup));
    return 0;
}

int unmatched_try(Unmatched *unmatched, const Profile *profile)
{
    CLEANUP(candidates_deinit) Candidates candidates = {0};
    Selection alone = {.kind = unmatched->sample_kind, .all_kinds = unmatched->all_kinds};
    bool has_candidates = false;
    VEC_FOREACH (value, &unmatched->values) {
        value->tried = true;
        if (value->matched)
            continue;
        if (!has_candidates)
            TRY(find_candidates(unmatched, profile, &candidates));
        has_candidates = true;
        TRY(value->kind->try(&(Trial){value, profile, &candidates, alone}));
    }
    return 0;
}

int unmatched_offer_hosts(Unmatched *unmatched, const TextList *hosts)
{
    VEC_FOREACH (value, &unmatched->values) {
        for (size_t i = 0; value->kind->try == try_host && i < hosts->count; i++) {
            value->tried = true;
            TRY(offer_host(&(Trial){.value = value}, hosts->items[i]));
        }
    }
    return 0;
}

static void describe_value(const FilterValue *value, bool of_waits, Buffer *out)
{
    const TextList *examples = &value->examples;
    buffer_printf(out, "--%s \"%s\" matches nothing %sin the snapshots that were read; ",
                  value->kind->option, value->text,
                  of_waits && value->kind->of_samples ? "that waited " : "");
    if (value->nearest.names.count > 0) {
        buffer_append_text(out, "did you mean ");
        nearest_describe(&value->nearest, out);
        buffer_append_byte(out, '?');
        return;
    }
    if (value->maybe_merged) {
        buffer_append_text(out, "the history has merged short-lived processes there, and their "
                                "pids are gone; try --comm");
        return;
    }
    buffer_append_text(out, examples->count > 0 ? "they have " : "they have none");
    for (size_t i = 0; i < MIN(examples->count, (size_t)EXAMPLES_SHOWN); i++)
        buffer_printf(out, "%s%s", i > 0 ? ", " : "", examples->items[i]);
    buffer_append_text(out, examples->count > EXAMPLES_SHOWN ? " and more" : "");
}

int unmatched_describe(const Unmatched *unmatched, TextList *sentences)
{
    VEC_FOREACH (value, &unmatched->values) {
        if (value->matched || !value->tried)
            continue;
        CLEANUP(buffer_deinit) Buffer sentence = {0};
        describe_value(value, unmatched->sample_kind == SAMPLE_WAITING, &sentence);
        TRY(buffer_status(&sentence));
        TRY(text_list_intern(sentences, sentence.data));
    }
    return 0;
}

bool unmatched_chooses_snapshots(const Unmatched *unmatched)
{
    VEC_FOREACH (value, &unmatched->values)
        if (!value->matched && !value->kind->of_samples && value->examples.count > 0)
            return true;
    return false;
}

bool unmatched_only_together(const Unmatched *unmatched)
{
    bool of_samples = false;
    VEC_FOREACH (value, &unmatched->values) {
        if (!value->matched)
            return false;
        of_samples |= value->kind->of_samples;
    }
    return of_samples;
}
