#include "query/selection/unmatched.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

void unmatched_deinit(Unmatched *unmatched)
{
    VEC_FOREACH (value, &unmatched->values) {
        free(value->text);
        nearest_deinit(&value->nearest);
        text_list_deinit(&value->examples);
        map_deinit(&value->offered);
    }
    VEC_DEINIT(&unmatched->values);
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
    if (unmatched->begun)
        return 0;
    unmatched->begun = true;
    unmatched->sample_kind = selection->kind;
    unmatched->all_kinds = selection->all_kinds;
    TRY(add_values(unmatched, &filter_kinds.event, &selection->events));
    TRY(add_values(unmatched, &filter_kinds.host, &selection->hosts));
    TRY(add_values(unmatched, &filter_kinds.label, &selection->labels));
    TRY(add_values(unmatched, &filter_kinds.comm, &selection->comms));
    TRY(add_values(unmatched, &filter_kinds.cgroup, &selection->cgroups));
    TRY(add_values(unmatched, &filter_kinds.unit, &selection->units));
    TRY(add_values(unmatched, &filter_kinds.user, &selection->users));
    TRY(add_values(unmatched, &filter_kinds.thread, &selection->threads));
    TRY(add_values(unmatched, &filter_kinds.focus, &selection->focus));
    TRY(add_values(unmatched, &filter_kinds.ignore, &selection->ignore));
    TRY(add_values(unmatched, &filter_kinds.module, &selection->modules));
    TRY(add_numbers(unmatched, &filter_kinds.pid, &selection->pids));
    return add_numbers(unmatched, &filter_kinds.tid, &selection->tids);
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
        for (size_t i = 0; value->kind == &filter_kinds.host && i < hosts->count; i++) {
            value->tried = true;
            TRY(trial_offer_host(&(Trial){.value = value}, hosts->items[i]));
        }
    }
    return 0;
}

static void describe_value(const FilterValue *value, bool of_waits, Buffer *out)
{
    const TextList *examples = &value->examples;
    buffer_printf(out, "--%s \"%s\" matches nothing %sin the profiles that were read; ",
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
    /* Of a pprof file's labels, only those with the selected keys have been read. */
    const char *none = value->kind == &filter_kinds.label ? "none with that key" : "none";
    buffer_printf(out, "they have %s", examples->count > 0 ? "" : none);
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

static bool may_match(const Unmatched *unmatched, const FilterKind *kind)
{
    VEC_FOREACH (value, &unmatched->values)
        if (value->kind == kind && (value->matched || !value->tried))
            return true;
    return false;
}

const char *unmatched_option(const Unmatched *unmatched)
{
    VEC_FOREACH (value, &unmatched->values)
        if (value->kind != &filter_kinds.ignore && !may_match(unmatched, value->kind))
            return value->kind->option;
    return NULL;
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
