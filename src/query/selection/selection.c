#include "query/selection/selection.h"

#include <assert.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "common/base/cgroup-pattern.h"
#include "common/profile/cgroup-name.h"
#include "common/spool/snapshot-name.h"

enum { COMM_MAX = 15 }; /* the kernel cuts a program's name to this many bytes */

void selection_deinit(Selection *selection)
{
    text_list_deinit(&selection->paths);
    buffer_deinit(&selection->daemon_folder);
    buffer_deinit(&selection->history_folder);
    VEC_FOREACH (fd, &selection->spools)
        closep(fd);
    VEC_DEINIT(&selection->spools);
    text_list_deinit(&selection->events);
    text_list_deinit(&selection->comms);
    text_list_deinit(&selection->cgroups);
    text_list_deinit(&selection->units);
    text_list_deinit(&selection->hosts);
    text_list_deinit(&selection->labels);
    text_list_deinit(&selection->users);
    text_list_deinit(&selection->threads);
    text_list_deinit(&selection->focus);
    text_list_deinit(&selection->ignore);
    text_list_deinit(&selection->modules);
    VEC_DEINIT(&selection->pids);
    VEC_DEINIT(&selection->tids);
    VEC_DEINIT(&selection->whole_functions);
    text_list_deinit(&selection->functions);
    text_list_deinit(&selection->patterns);
}

int selection_name_function(Selection *selection, TextList *list, const char *text)
{
    if (function_may_be_pattern(text))
        TRY(text_list_intern(&selection->patterns, text));
    return text_list_add(list, text);
}

void selection_require(Selection *selection, Requirement requirement)
{
    assert(selection->requirement_count < REQUIREMENTS_MAX);
    selection->requirements[selection->requirement_count++] = requirement;
}

WantedFunction selection_wanted_function(const Selection *selection, const char *text)
{
    VEC_FOREACH (pattern, &selection->patterns)
        if (text_equal(*pattern, text))
            return (WantedFunction){text, true};
    return (WantedFunction){text, false};
}

bool selection_can_be_read_again(const Selection *selection)
{
    struct stat status;
    VEC_FOREACH (path, &selection->paths)
        if (text_equal(*path, "-") ||
            (stat(*path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return false;
    return true;
}

/* Brackets and backslashes are common in these names, so a name always matches itself. */
static bool matches(const char *pattern, const char *text, int flags)
{
    return text_equal(pattern, text) ||
           (strpbrk(pattern, "*?") && fnmatch(pattern, text, flags | FNM_NOESCAPE) == 0);
}

static bool any_matches(const TextList *patterns, const char *text, int flags)
{
    VEC_FOREACH (pattern, patterns)
        if (matches(*pattern, text, flags) ||
            ((flags & FNM_CASEFOLD) && strcasecmp(*pattern, text) == 0))
            return true;
    return patterns->count == 0;
}

/* `web1` also stands for `web1.example.org`. */
static bool any_matches_host(const TextList *hosts, const char *host)
{
    char first_label[NAME_MAX + 1];
    snprintf(first_label, sizeof(first_label), "%.*s", (int)strcspn(host, "."), host);
    return any_matches(hosts, host, FNM_CASEFOLD) || any_matches(hosts, first_label, FNM_CASEFOLD);
}

bool match_host(const Selection *selection, const char *host)
{
    return any_matches_host(&selection->hosts, host);
}

/* Whether a pattern may match a host of whose name `spelling` has `_` for some bytes. */
static bool may_match_unspelled(const char *pattern, const char *spelling)
{
    if (strpbrk(pattern, "?[") || strlen(pattern) > NAME_MAX)
        return true;
    char spelled[NAME_MAX + 1];
    snprintf(spelled, sizeof(spelled), "%s", pattern);
    for (char *letter = spelled; *(letter += strspn(letter, HOST_LETTERS "*"));)
        *letter = '_';
    return any_matches_host(&(TextList){.items = &(char *){spelled}, .count = 1}, spelling);
}

bool may_match_host(const Selection *selection, const char *spelling)
{
    if (!*spelling || strlen(spelling) >= HOST_MAX_BYTES || match_host(selection, spelling))
        return true;
    VEC_FOREACH (pattern, &selection->hosts)
        if (strchr(spelling, '_') && may_match_unspelled(*pattern, spelling))
            return true;
    return false;
}

static bool has_label(const Profile *profile, uint32_t source, const char *wanted)
{
    VEC_FOREACH (label, &profile->labels) {
        const char *rest = text_after(wanted, profile_text(profile, label->key));
        if (label->source == source && rest && *rest == '=' &&
            matches(rest + 1, profile_text(profile, label->value), 0))
            return true;
    }
    return false;
}

/* As in journalctl, values of one key are alternatives, and every key must match. */
static bool match_labels(const TextList *labels, const Profile *profile, uint32_t source)
{
    VEC_FOREACH (wanted, labels) {
        size_t key_size = strcspn(*wanted, "=") + 1;
        bool found = false;
        VEC_FOREACH (other, labels)
            found |= strncmp(*wanted, *other, key_size) == 0 && has_label(profile, source, *other);
        if (!found)
            return false;
    }
    return true;
}

bool match_source(const Selection *selection, const Profile *profile, uint32_t source)
{
    const char *host = profile_text(profile, profile->sources.items[source].host);
    return match_host(selection, host) && match_labels(&selection->labels, profile, source);
}

bool match_event(const Selection *selection, const Profile *profile, const ProfileEvent *event)
{
    return (event->kind == selection->kind || selection->all_kinds) &&
           any_matches(&selection->events, profile_text(profile, event->name), FNM_CASEFOLD);
}

static bool match_pid(const U32Vec *pids, uint32_t pid)
{
    VEC_FOREACH (wanted, pids)
        if (*wanted == pid)
            return true;
    return pids->count == 0;
}

static bool match_comm(const TextList *comms, const char *name)
{
    VEC_FOREACH (wanted, comms)
        if (strlen(name) == COMM_MAX && text_after(*wanted, name))
            return true;
    return any_matches(comms, name, 0);
}

static bool match_program(const TextList *comms, const char *name, const char *exe)
{
    return match_comm(comms, name) ||
           (*exe && (any_matches(comms, exe, 0) || any_matches(comms, basename(exe), 0)));
}

static bool match_user(const TextList *users, const Profile *profile, const Lineage *lineage)
{
    if (users->count == 0 || lineage->uid_plus_one == 0)
        return users->count == 0;
    char uid[sizeof("4294967295")];
    snprintf(uid, sizeof(uid), "%" PRIu32, lineage->uid_plus_one - 1);
    return any_matches(users, uid, 0) ||
           any_matches(users, profile_text(profile, lineage->user), 0);
}

static bool match_path(const TextList *patterns, bool (*match)(const char *, const char *),
                       const char *cgroup)
{
    VEC_FOREACH (pattern, patterns)
        if (match(*pattern, cgroup))
            return true;
    return patterns->count == 0;
}

bool match_process(const Selection *selection, const Profile *profile, const Process *process)
{
    return match_pid(&selection->pids, process->pid) &&
           match_user(&selection->users, profile, &process->lineage) &&
           match_program(&selection->comms, profile_text(profile, process->name),
                         profile_text(profile, process->exe));
}

bool match_thread(const Selection *selection, const Profile *profile, const Thread *thread)
{
    StringId name = thread->name ?: profile->processes.items[thread->process].name;
    return match_pid(&selection->tids, thread->tid) &&
           match_comm(&selection->threads, profile_text(profile, name));
}

/* `libc` and `libc.so` for `libc.so.6`, `kernel` for `[kernel]`, and `app@3f2a` for one build. */
static bool is_short_for_module(const char *wanted, const char *file, const char *build_id)
{
    const char *build = text_after(wanted, file);
    const char *version = text_after(file, wanted);
    const char *bracket = *file == '[' ? text_after(file + 1, wanted) : NULL;
    return (build && *build == '@' && build[1] && text_after(build_id, build + 1)) ||
           (version &&
            (text_after(version, ".so") || (*version == '.' && strstr(wanted, ".so")))) ||
           (bracket && text_equal(bracket, "]"));
}

bool match_module(const Selection *selection, const Catalog *catalog, const Module *module)
{
    const char *path = catalog_text(catalog, module->name);
    VEC_FOREACH (wanted, &selection->modules)
        if (is_short_for_module(*wanted, basename(path), catalog_text(catalog, module->build_id)))
            return true;
    return any_matches(&selection->modules, path, 0) ||
           any_matches(&selection->modules, basename(path), 0);
}

bool match_cgroup(const Selection *selection, const char *cgroup)
{
    return match_path(&selection->cgroups, cgroup_name_matches, cgroup) &&
           match_path(&selection->units, cgroup_pattern_matches_unit, cgroup);
}

bool match_wait(const Selection *selection, WaitKind wait)
{
    return wait == WAIT_NONE || selection->waits == 0 || selection->waits >> wait & 1;
}
