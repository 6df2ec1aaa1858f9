#include "cli/output/group.h"

void group_add_columns(const GroupView *view, Table *table)
{
    static const char *const titles[] = {
        [BY_PROCESS] = "Process", [BY_THREAD] = "Thread", [BY_CGROUP] = "Cgroup",
        [BY_CPU] = "CPU",         [BY_HOST] = "Host",     [BY_PROGRAM] = "Program",
        [BY_USER] = "User",       [BY_PARENT] = "Parent", [BY_WAIT] = "Wait",
    };
    Grouping by = view->by;
    if (by == BY_PROCESS || by == BY_THREAD)
        table_add_column(table, by == BY_PROCESS ? "PID" : "TID", COLUMN_NUMBER);
    table_add_column(table, titles[by], by == BY_WAIT ? COLUMN_TEXT : COLUMN_NAME);
    if (by == BY_THREAD || by == BY_WAIT)
        table_add_column(table, by == BY_WAIT ? "On" : "Process", COLUMN_NAME);
    if (view->groups->many_hosts && by != BY_HOST)
        table_add_column(table, "Host", COLUMN_NAME);
}

static const char *text_or_unknown(const GroupView *view, StringId id)
{
    return id ? code_index_text(view->code, id) : NAME_UNKNOWN;
}

static void add_id_cell(uint32_t id, Table *table)
{
    if (id == PID_MERGED)
        table_add_cell(table, "merged");
    else
        table_add_cell(table, "%u", id);
}

void group_add_cells(const GroupView *view, uint32_t position, Table *table)
{
    const Group *group = &view->groups->list.items[position];
    if (grouping_counts_processes(view->by)) {
        table_add_cell(table, "%s", text_or_unknown(view, group->name));
    } else if (view->by == BY_PROCESS) {
        add_id_cell(group->pid, table);
        table_add_cell(table, "%s", text_or_unknown(view, group->name));
    } else if (view->by == BY_THREAD) {
        add_id_cell(group->tid, table);
        table_add_cell(table, "%s", text_or_unknown(view, group->thread_name));
        if (group->pid == PID_MERGED)
            table_add_cell(table, "%s (merged)", text_or_unknown(view, group->name));
        else
            table_add_cell(table, "%s (%u)", text_or_unknown(view, group->name), group->pid);
    } else if (view->by == BY_WAIT) {
        table_add_cell(table, "%s", wait_kind_name((WaitKind)group->wait));
        table_add_cell(table, "%s", code_index_text(view->code, group->on));
    } else if (view->by == BY_CGROUP) {
        table_add_cell(table, "%s", text_or_unknown(view, group->cgroup));
    } else if (view->by == BY_CPU && group->cpu == CPU_ANY) {
        table_add_cell(table, "[any: a part of a snapshot needs SeparateCpu=]");
    } else if (view->by == BY_CPU) {
        table_add_cell(table, "%d", group->cpu);
    }
    if (view->groups->many_hosts || view->by == BY_HOST)
        table_add_cell(table, "%s", text_or_unknown(view, group->host));
}

static json_t *id_or_null(uint32_t id)
{
    return id == PID_MERGED ? json_null() : json_integer(id);
}

static json_t *wait_to_json(const char *kind, const char *on)
{
    return json_pack("{s:s++, s:s, s:s?}", "name", kind, *on ? " " : "", on, "wait", kind, "on",
                     *on ? on : NULL);
}

json_t *group_to_json(const GroupView *view, uint32_t position)
{
    const Group *group = &view->groups->list.items[position];
    const char *host = code_index_text(view->code, group->host);
    const char *name = code_index_text(view->code, group->name);
    switch (view->by) {
    case BY_PROGRAM:
    case BY_PARENT:
        return json_pack("{s:s}", "name", name);
    case BY_USER:
        return json_pack("{s:s, s:s?}", "name", name, "user", *name ? name : NULL);
    case BY_PROCESS:
        return json_pack("{s:s, s:o, s:s}", "name", name, "pid", id_or_null(group->pid), "host",
                         host);
    case BY_THREAD:
        return json_pack("{s:s, s:o, s:s, s:o, s:s}", "name",
                         code_index_text(view->code, group->thread_name), "tid",
                         id_or_null(group->tid), "process", name, "pid", id_or_null(group->pid),
                         "host", host);
    case BY_WAIT:
        return wait_to_json(wait_kind_name((WaitKind)group->wait),
                            code_index_text(view->code, group->on));
    case BY_CGROUP:
        return json_pack("{s:s}", "name", code_index_text(view->code, group->cgroup));
    case BY_CPU:
        return json_pack("{s:o, s:s}", "cpu",
                         group->cpu == CPU_ANY ? json_null() : json_integer(group->cpu), "host",
                         host);
    default:
        return json_pack("{s:s}", "name", host);
    }
}
