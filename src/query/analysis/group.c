#include "query/analysis/group.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"

#define NAME_MERGED "[all threads]"

static const char *const grouping_names[] = {
    [BY_SYMBOL] = "symbol", [BY_MODULE] = "module", [BY_PROCESS] = "process",
    [BY_THREAD] = "thread", [BY_LINE] = "line",     [BY_CGROUP] = "cgroup",
    [BY_CPU] = "cpu",       [BY_HOST] = "host",     [BY_PROGRAM] = "program",
    [BY_USER] = "user",     [BY_PARENT] = "parent", [BY_WAIT] = "wait",
};

int grouping_parse(const char *text, Grouping *out)
{
    for (size_t i = 0; i < ARRAY_LEN(grouping_names); i++) {
        if (strcasecmp(text, grouping_names[i]) == 0) {
            *out = (Grouping)i;
            return 0;
        }
    }
    return -EINVAL;
}

const char *grouping_name(Grouping by)
{
    return grouping_names[by];
}

void groups_deinit(Groups *groups)
{
    VEC_DEINIT(&groups->list);
    index_deinit(&groups->index);
}

int groups_add(Groups *groups, const Group *group)
{
    _Static_assert(sizeof(Group) == 48, "a Group has no padding, and compares as bytes");
    groups->many_hosts |= groups->list.count > 0 && groups->list.items->host != group->host;
    uint64_t hash = hash_bytes(group, sizeof(*group));
    INDEX_FOREACH (i, &groups->index, hash)
        if (memcmp(&groups->list.items[i], group, sizeof(*group)) == 0)
            return (int)i;
    return INDEX_PUSH(&groups->index, hash, &groups->list, *group);
}

int group_name_user(CodeIndex *code, const Process *process)
{
    const Lineage *lineage = &process->lineage;
    if (lineage->user || lineage->uid_plus_one == 0)
        return code_index_string(code, lineage->user);
    char uid[sizeof("4294967295")];
    snprintf(uid, sizeof(uid), "%" PRIu32, lineage->uid_plus_one - 1);
    return strings_add(&code->strings, uid);
}

static int name_process(Grouping by, CodeIndex *code, const Process *process)
{
    if (by == BY_USER)
        return group_name_user(code, process);
    if (by == BY_PARENT)
        return code_index_string(code, process->lineage.ancestor ?: process->lineage.parent);
    return by == BY_HOST ? 0 : code_index_string(code, process->name);
}

static int describe_thread(Grouping by, CodeIndex *code, const Thread *thread, Group *group)
{
    const Process *process = &code->profile->processes.items[thread->process];
    const Source *source = &code->profile->sources.items[process->source];
    group->name = TRY(name_process(by, code, process));
    if (!grouping_counts_processes(by))
        group->host = TRY(code_index_string(code, source->host));
    if (by == BY_PROCESS || by == BY_THREAD) {
        group->pid = process->pid;
        group->started_ns = process->started_ns;
    }
    if (by == BY_THREAD && source->step_seconds > 0) {
        group->tid = PID_MERGED;
        group->thread_name = TRY(strings_add(&code->strings, NAME_MERGED));
    } else if (by == BY_THREAD) {
        group->tid = thread->tid;
        group->thread_name = TRY(code_index_string(code, thread->name));
    }
    return 0;
}

static StringId cgroup_of(const Profile *profile, const ProfileEntry *entry)
{
    const Process *process = profile_process_of(profile, entry);
    bool excluded =
        process->pid == 0 && text_equal(profile_text(profile, process->name), NAME_EXCLUDED);
    return excluded ? process->name : entry->key.cgroup;
}

int groups_add_entry(Groups *groups, Grouping by, CodeIndex *code, const ProfileEntry *entry)
{
    Group group = {0};
    if (by == BY_CGROUP) {
        group.cgroup = TRY(code_index_string(code, cgroup_of(code->profile, entry)));
    } else if (by == BY_WAIT) {
        group.wait = entry->key.wait;
        group.on = TRY(code_index_string(code, entry->key.on));
    } else {
        TRY(describe_thread(by, code, &code->profile->threads.items[entry->key.thread], &group));
    }
    return groups_add(groups, &group);
}

static int compare_texts(const CodeIndex *code, StringId a, StringId b)
{
    return a == b ? 0 : strcmp(code_index_text(code, a), code_index_text(code, b));
}

int group_compare(const CodeIndex *code, const Group *a, const Group *b)
{
    int by_place = compare_texts(code, a->host, b->host) ?: compare_texts(code, a->cgroup, b->cgroup) ?: COMPARE(a->cpu, b->cpu);
    int by_id = COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->started_ns, b->started_ns);
    int by_name = compare_texts(code, a->name, b->name)
                      ?: compare_texts(code, a->thread_name, b->thread_name);
    int by_wait = COMPARE(a->wait, b->wait) ?: compare_texts(code, a->on, b->on);
    return by_place ?: by_id ?: by_name ?: by_wait;
}
