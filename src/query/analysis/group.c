#include "query/analysis/group.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/text.h"
#include "common/profile/function-name.h"

#define NAME_MERGED "[all threads]"

static const char *const grouping_names[] = {
    [BY_SYMBOL] = "symbol", [BY_MODULE] = "module", [BY_PROCESS] = "process",
    [BY_THREAD] = "thread", [BY_LINE] = "line",     [BY_CGROUP] = "cgroup",
    [BY_CPU] = "cpu",       [BY_HOST] = "host",     [BY_PROGRAM] = "program",
    [BY_USER] = "user",     [BY_PARENT] = "parent", [BY_WAIT] = "wait",
    [BY_STACK] = "stack",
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
    cgroup_names_deinit(&groups->cgroup_names);
    stack_tree_deinit(&groups->stacks);
    VEC_DEINIT(&groups->keys);
}

int groups_add(Groups *groups, const Group *group)
{
    _Static_assert(sizeof(Group) == 64, "a Group has no padding, and compares as bytes");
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

static int describe_stack(Groups *groups, CodeIndex *code, const ProfileEntry *entry, Group *group)
{
    TRY(code_index_expand(code, entry->key.stack, &groups->keys));
    group->stack = group->own_stack = TRY(stack_tree_add(&groups->stacks, code, &groups->keys));
    for (size_t callees = code_index_own_position(code, entry); callees > 0; callees--)
        group->own_stack = groups->stacks.nodes.items[group->own_stack].caller;
    group->name = stack_tree_key(&groups->stacks, code, group->own_stack)->name;
    return 0;
}

static int add_cgroup(Groups *groups, CodeIndex *code, const ProfileEntry *entry)
{
    Group group = {0};
    group.cgroup = TRY(code_index_string(code, cgroup_of(code->profile, entry)));
    size_t known = groups->list.count;
    int position = TRY(groups_add(groups, &group));
    if (groups->list.count > known)
        TRY(cgroup_names_add(&groups->cgroup_names, code_index_text(code, group.cgroup)));
    return position;
}

int groups_add_entry(Groups *groups, Grouping by, CodeIndex *code, const ProfileEntry *entry)
{
    if (by == BY_CGROUP)
        return add_cgroup(groups, code, entry);
    Group group = {0};
    if (by == BY_WAIT) {
        group.wait = entry->key.wait;
        group.on = TRY(code_index_string(code, entry->key.on));
    } else if (by == BY_STACK) {
        TRY(describe_stack(groups, code, entry, &group));
    } else {
        TRY(describe_thread(by, code, &code->profile->threads.items[entry->key.thread], &group));
    }
    return groups_add(groups, &group);
}

/* A new version of a library has a new number after its `.so`. */
static int name_module(CodeIndex *code, uint32_t module)
{
    const char *file = basename(code_index_text(code, code->modules.items[module].path));
    const char *version = strstr(file, ".so.");
    return strings_add_sized(&code->strings, file,
                             version ? (size_t)(version - file) + strlen(".so") : strlen(file));
}

int groups_add_code(Groups *groups, Grouping by, CodeIndex *code, uint32_t position)
{
    const CodeKey *key = &code->keys.items[position];
    Group group = {.line = key->line};
    if (key->line == 0) {
        group.module = TRY(name_module(code, key->module));
    } else {
        const char *file = basename(code_index_text(code, key->file));
        group.file = TRY(strings_add_sized(&code->strings, file, strlen(file)));
    }
    const char *name = code_index_text(code, key->name);
    group.name =
        by == BY_MODULE
            ? group.module
            : (StringId)TRY(strings_add_sized(&code->strings, name, function_stem_length(name)));
    return groups_add(groups, &group);
}

int groups_add_cpu(Groups *groups, CodeIndex *code, const CpuCount *cpu)
{
    Group group = {.cpu = (int32_t)cpu->cpu};
    group.host = TRY(code_index_string(code, code->profile->sources.items[cpu->source].host));
    return groups_add(groups, &group);
}

Count group_count_cpu(const Profile *profile, const CpuCount *cpu, Count total)
{
    uint64_t own_lost = cpu->lost + cpu->throttled;
    uint64_t lost = 0;
    for (size_t i = 0; own_lost > 0 && i < profile->cpus.count; i++)
        if (profile->cpus.items[i].event == cpu->event)
            lost += profile->cpus.items[i].lost + profile->cpus.items[i].throttled;
    return (Count){cpu->samples, share_of(total.weight, cpu->samples, total.samples),
                   share_of(total.missed, own_lost, lost)};
}

static int compare_texts(const CodeIndex *code, StringId a, StringId b)
{
    return a == b ? 0 : strcmp(code_index_text(code, a), code_index_text(code, b));
}

static int compare_stacks(const StackTree *tree, const CodeIndex *code, uint32_t a, uint32_t b)
{
    for (; a != b; a = tree->nodes.items[a].caller, b = tree->nodes.items[b].caller) {
        if (a == NO_CALLER || b == NO_CALLER)
            return a == NO_CALLER ? -1 : 1;
        int by_name = compare_texts(code, stack_tree_key(tree, code, a)->name,
                                    stack_tree_key(tree, code, b)->name);
        if (by_name != 0)
            return by_name;
    }
    return 0;
}

int group_compare(const Groups *groups, const CodeIndex *code, const Group *a, const Group *b)
{
    int by_place = compare_texts(code, a->host, b->host) ?: compare_texts(code, a->cgroup, b->cgroup) ?: COMPARE(a->cpu, b->cpu);
    int by_id = COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->started_ns, b->started_ns);
    int by_name = compare_texts(code, a->name, b->name)
                      ?: compare_texts(code, a->thread_name, b->thread_name);
    int by_wait = COMPARE(a->wait, b->wait) ?: compare_texts(code, a->on, b->on);
    return by_place ?: by_id ?: by_name ?: by_wait ?: compare_stacks(&groups->stacks, code, a->stack, b->stack);
}
