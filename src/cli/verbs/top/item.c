#include "cli/verbs/top/item.h"

#include <inttypes.h>

#include "common/base/cgroup-pattern.h"
#include "common/base/text.h"

static uint64_t hash_with_text(uint64_t hash, const Strings *strings, StringId id)
{
    const char *text = strings_get(strings, id);
    return hash_pair(hash, hash_bytes(text, strlen(text)));
}

static uint64_t id_of_group(const Strings *strings, const Group *group)
{
    uint64_t hash = hash_pair((uint64_t)group->pid << 32 | group->tid, group->started_ns);
    StringId texts[] = {group->host, group->name, group->thread_name, group->cgroup, group->on};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        hash = hash_with_text(hash, strings, texts[i]);
    return hash_pair(hash, group->wait);
}

/* Of a function or a module. Native code may lack its file in some frames, so that is left out. */
static uint64_t id_of_code(const CodeIndex *code, uint32_t position)
{
    const CodeKey *key = &code->keys.items[position];
    const CodeModule *module = &code->modules.items[key->module];
    uint64_t hash = hash_with_text(0, &code->strings, module->build_id ?: module->path);
    hash = hash_with_text(hash, &code->strings, key->name);
    return hash_with_text(hash, &code->strings, module->language != LANGUAGE_NONE ? key->file : 0);
}

static RowItem item_of_group(Grouping by, const Strings *strings, const Group *group)
{
    StringId name = by == BY_THREAD ? group->thread_name
                    : by == BY_HOST ? group->host
                                    : (group->name ?: group->cgroup ?: group->on);
    return (RowItem){by, id_of_group(strings, group), strings_get(strings, name),
                     by == BY_THREAD ? group->tid : group->pid, .wait = (WaitKind)group->wait};
}

static RowItem item_of_cgroup(const Strings *strings, const CgroupNames *names, StringId path)
{
    RowItem item = item_of_group(BY_CGROUP, strings, &(Group){.cgroup = path});
    item.is_shortened = cgroup_names_get(names, item.name) != item.name;
    return item;
}

RowItem item_of_ranked(const Ranking *ranking, uint32_t position)
{
    const CodeIndex *code = &ranking->code;
    if (ranking->by == BY_CGROUP)
        return item_of_cgroup(&code->strings, &ranking->groups.cgroup_names,
                              ranking->groups.list.items[position].cgroup);
    if (!ranking_is_of_code(ranking))
        return item_of_group(ranking->by, &code->strings, &ranking->groups.list.items[position]);
    const CodeKey *key = &code->keys.items[position];
    if (ranking->by == BY_MODULE)
        return (RowItem){
            BY_MODULE, id_of_code(code, position),
            .name = basename(ranking_text(ranking, code->modules.items[key->module].path))};
    return (RowItem){BY_SYMBOL, id_of_code(code, position),
                     .name = ranking_text(ranking, key->name)};
}

RowItem item_of_resource(const ResourceTable *table, const ResourceRow *row)
{
    if (row->scope == USAGE_OF_MACHINE)
        return item_of_group(BY_HOST, &table->strings, &(Group){.host = row->host});
    if (row->scope == USAGE_OF_PROCESS)
        return item_of_group(
            BY_PROCESS, &table->strings,
            &(Group){row->started_ns, row->host, .name = row->name, .pid = row->pid});
    RowItem item = item_of_cgroup(&table->strings, &table->cgroup_names, row->name);
    item.with_children = true;
    return item;
}

uint64_t item_id_of_ranked(const Ranking *ranking, uint32_t position)
{
    uint64_t id = item_of_ranked(ranking, position).id;
    if (ranking->by != BY_LINE)
        return id;
    const CodeKey *key = &ranking->code.keys.items[position];
    return hash_with_text(hash_pair(id, key->line), &ranking->code.strings, key->file);
}

void item_describe(const RowItem *item, Buffer *out)
{
    const char *name = *item->name || item->by == BY_WAIT ? item->name : NAME_UNKNOWN;
    if (item->by == BY_WAIT)
        buffer_printf(out, "%s%s", wait_kind_name(item->wait), *name ? " " : "");
    if (item->is_shortened)
        buffer_append_text(out, cgroup_short_name(name).text);
    else
        text_append_clean(out, name, strlen(name));
    if ((item->by == BY_PROCESS || item->by == BY_THREAD) && item->number != PID_MERGED)
        buffer_printf(out, " (%" PRIu32 ")", item->number);
    if (item->with_children)
        buffer_append_text(out, " and below");
}

/* Narrowing */

/* A row without a name is that of an unknown cgroup, and not the machine's, which holds all. */
static bool holds_cgroup(const RowItem *item, const char *cgroup)
{
    return *item->name ? cgroup_is_within(cgroup, item->name) : !*cgroup;
}

typedef struct Narrowing {
    const RowItem *item;
    CodeIndex code;
    Groups groups;
    U32Vec keys;
    VEC(bool) matches; /* beside the keys of `code`, or the groups */
} Narrowing;

static void narrowing_deinit(Narrowing *narrowing)
{
    code_index_deinit(&narrowing->code);
    groups_deinit(&narrowing->groups);
    VEC_DEINIT(&narrowing->keys);
    VEC_DEINIT(&narrowing->matches);
}

static bool is_match(const Narrowing *narrowing, uint32_t position)
{
    const RowItem *item = narrowing->item;
    if (grouping_is_of_code(item->by))
        return id_of_code(&narrowing->code, position) == item->id;
    const Group *group = &narrowing->groups.list.items[position];
    if (item->with_children)
        return holds_cgroup(item, code_index_text(&narrowing->code, group->cgroup));
    return id_of_group(&narrowing->code.strings, group) == item->id;
}

/* These three return 1, 0 or -ENOMEM. */
static int matches_at(Narrowing *narrowing, uint32_t position)
{
    while (narrowing->matches.count <= position) {
        bool matches = is_match(narrowing, (uint32_t)narrowing->matches.count);
        TRY(VEC_PUSH(&narrowing->matches, matches));
    }
    return narrowing->matches.items[position];
}

static int matches_code(Narrowing *narrowing, const ProfileEntry *entry)
{
    TRY(code_index_expand(&narrowing->code, entry->key.stack, &narrowing->keys));
    if (narrowing->item->by == BY_MODULE)
        return matches_at(narrowing,
                          narrowing->keys.items[code_index_own_position(&narrowing->code, entry)]);
    VEC_FOREACH (key, &narrowing->keys)
        if (TRY(matches_at(narrowing, *key)))
            return 1;
    return 0;
}

static int matches_entry(Narrowing *narrowing, const ProfileEntry *entry)
{
    Grouping by = narrowing->item->by;
    if (grouping_is_of_code(by))
        return matches_code(narrowing, entry);
    uint32_t position = TRY(groups_add_entry(&narrowing->groups, by, &narrowing->code, entry));
    return matches_at(narrowing, position);
}

int item_narrow(const RowItem *item, Profile *profile)
{
    CLEANUP(narrowing_deinit) Narrowing narrowing = {.item = item};
    narrowing.code.granularity = item->by == BY_MODULE ? GRANULARITY_MODULE : GRANULARITY_FUNCTION;
    TRY(code_index_begin(&narrowing.code, profile));
    size_t kept = 0;
    VEC_FOREACH (entry, &profile->entries)
        if (TRY(matches_entry(&narrowing, entry)))
            profile->entries.items[kept++] = *entry;
    profile->entries.count = kept;
    profile->buckets.count = 0;

    /* Sums are read only for items that need no stack. */
    kept = 0;
    VEC_FOREACH (total, &profile->cumulative) {
        ProfileEntry entry = {.key = {.thread = total->thread, .cgroup = total->cgroup}};
        if (TRY(matches_entry(&narrowing, &entry)))
            profile->cumulative.items[kept++] = *total;
    }
    profile->cumulative.count = kept;
    return 0;
}

bool item_has_resources(const RowItem *item)
{
    return item->by == BY_HOST || item->by == BY_CGROUP || item->by == BY_PROGRAM ||
           item->by == BY_PROCESS;
}

bool item_holds_resource(const RowItem *item, const ResourceTable *table, const ResourceRow *row)
{
    const char *name = resource_text(table, row->name);
    bool of_process = row->scope == USAGE_OF_PROCESS;
    if (item->by == BY_HOST)
        return text_equal(resource_text(table, row->host), item->name);
    if (item->by != BY_CGROUP)
        return of_process && text_equal(name, item->name) &&
               (item->by == BY_PROGRAM || row->pid == item->number);
    const char *cgroup = of_process ? resource_text(table, row->cgroup) : name;
    if (row->scope == USAGE_OF_MACHINE)
        return text_equal(item->name, "/");
    return of_process && !item->with_children ? text_equal(cgroup, item->name)
                                              : holds_cgroup(item, cgroup);
}

bool item_is_apart_from_cgroup(const RowItem *item, const char *cgroup)
{
    return item->by == BY_CGROUP && !cgroup_is_within(item->name, cgroup) &&
           !(item->with_children && holds_cgroup(item, cgroup));
}
