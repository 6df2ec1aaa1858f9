#include "cli/output/group.h"

void group_add_columns(const GroupView *view, Table *table)
{
    static const char *const titles[] = {
        [BY_PROCESS] = "Process", [BY_THREAD] = "Thread", [BY_CGROUP] = "Cgroup",
        [BY_CPU] = "CPU",         [BY_HOST] = "Host",     [BY_PROGRAM] = "Program",
        [BY_USER] = "User",       [BY_PARENT] = "Parent", [BY_WAIT] = "Wait",
        [BY_MODULE] = "Module",   [BY_LINE] = "Line",     [BY_STACK] = "Stack",
    };
    Grouping by = view->by;
    if (by == BY_PROCESS || by == BY_THREAD)
        table_add_column(table, by == BY_PROCESS ? "PID" : "TID", COLUMN_NUMBER);
    table_add_column(table, titles[by],
                     by == BY_WAIT || by == BY_STACK ? COLUMN_TEXT : COLUMN_NAME);
    if (by == BY_LINE)
        table_add_column(table, "Function", COLUMN_NAME);
    if (by == BY_THREAD || by == BY_WAIT)
        table_add_column(table, by == BY_WAIT ? "On" : "Process", COLUMN_NAME);
    if (view->groups->many_hosts && by != BY_HOST)
        table_add_column(table, "Host", COLUMN_NAME);
}

static const char *text_or_unknown(const GroupView *view, StringId id)
{
    return id ? code_index_text(view->code, id) : NAME_UNKNOWN;
}

/* In another program's profile, PID_MERGED stands for an id that it does not give. */
static const char *word_for_no_id(const GroupView *view)
{
    return lacks_is_foreign(view->lacks) ? "unknown" : "merged";
}

static void add_id_cell(const GroupView *view, uint32_t id, Table *table)
{
    if (id == PID_MERGED)
        table_add_cell(table, "%s", word_for_no_id(view));
    else
        table_add_cell(table, "%u", id);
}

static void add_stack_cell(const GroupView *view, uint32_t stack, Table *table)
{
    const StackTree *tree = &view->groups->stacks;
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (uint32_t node = stack; node != NO_CALLER; node = tree->nodes.items[node].caller) {
        const CodeKey *key = stack_tree_key(tree, view->code, node);
        const char *script = code_index_script_file(view->code, key);
        buffer_printf(&text, "%s%s", node == stack ? "" : " < ",
                      code_index_text(view->code, key->name));
        if (*script)
            buffer_printf(&text, " (%s)", script);
    }
    table_add_cell(table, "%s", buffer_text(&text));
    table->texts.failed |= text.failed;
}

static void add_line_cells(const GroupView *view, const Group *group, Table *table)
{
    if (group->line > 0)
        table_add_cell(table, "%s:%u", text_or_unknown(view, group->file), group->line);
    else
        table_add_cell(table, "[no line] %s", text_or_unknown(view, group->module));
    table_add_cell(table, "%s", text_or_unknown(view, group->name));
}

void group_add_cells(const GroupView *view, uint32_t position, Table *table)
{
    const Group *group = &view->groups->list.items[position];
    if (grouping_counts_processes(view->by) || view->by == BY_MODULE) {
        table_add_cell(table, "%s", text_or_unknown(view, group->name));
    } else if (view->by == BY_STACK) {
        add_stack_cell(view, group->stack, table);
    } else if (view->by == BY_LINE) {
        add_line_cells(view, group, table);
    } else if (view->by == BY_PROCESS) {
        add_id_cell(view, group->pid, table);
        table_add_cell(table, "%s", text_or_unknown(view, group->name));
    } else if (view->by == BY_THREAD) {
        add_id_cell(view, group->tid, table);
        table_add_cell(table, "%s", text_or_unknown(view, group->thread_name));
        if (group->pid == PID_MERGED)
            table_add_cell(table, "%s (%s)", text_or_unknown(view, group->name),
                           word_for_no_id(view));
        else
            table_add_cell(table, "%s (%u)", text_or_unknown(view, group->name), group->pid);
    } else if (view->by == BY_WAIT) {
        table_add_cell(table, "%s", wait_kind_name((WaitKind)group->wait));
        table_add_cell(table, "%s", code_index_text(view->code, group->on));
    } else if (view->by == BY_CGROUP) {
        table_add_cell(
            table, "%s",
            cgroup_names_get(&view->groups->cgroup_names, text_or_unknown(view, group->cgroup)));
    } else if (view->by == BY_CPU && group->cpu == CPU_ANY) {
        table_add_cell(table, "%s",
                       lacks_is_foreign(view->lacks)
                           ? NAME_UNKNOWN
                           : "[any: a part of a snapshot needs SeparateCpu=]");
    } else if (view->by == BY_CPU) {
        table_add_cell(table, "%d", group->cpu);
    }
    if (view->groups->many_hosts || view->by == BY_HOST)
        table_add_cell(table, "%s", text_or_unknown(view, group->host));
}

void group_describe(const GroupView *view, uint32_t position, Buffer *out)
{
    CLEANUP(table_deinit) Table cells = {0};
    group_add_cells(view, position, &cells);
    out->failed |= cells.texts.failed;
    const char *space = view->by == BY_CPU ? "CPU " : "";
    for (size_t i = 0; !out->failed && i < cells.cells.count; i++) {
        const char *text = cells.texts.data + cells.cells.items[i].start;
        buffer_printf(out, "%s%s", *text ? space : "", text);
        space = " ";
    }
}

static json_t *stack_to_json(const GroupView *view, uint32_t stack)
{
    const StackTree *tree = &view->groups->stacks;
    json_t *names = json_array();
    for (uint32_t node = stack; node != NO_CALLER; node = tree->nodes.items[node].caller) {
        StringId name = stack_tree_key(tree, view->code, node)->name;
        if (json_array_insert_new(names, 0, json_string(code_index_text(view->code, name))) < 0)
            json_decref(TAKE(names));
    }
    return names;
}

static json_t *line_to_json(const GroupView *view, const Group *group)
{
    const CodeIndex *code = view->code;
    return json_pack("{s:s, s:s?, s:o, s:s*}", "name", code_index_text(code, group->name), "file",
                     group->file ? code_index_text(code, group->file) : NULL, "line",
                     group->line ? json_integer(group->line) : json_null(), "module",
                     group->module ? code_index_text(code, group->module) : NULL);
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

static json_t *cgroup_to_json(const char *path)
{
    json_t *object = json_pack("{s:s}", "name", path);
    output_json_set_container(&object, path);
    return object;
}

json_t *group_to_json(const GroupView *view, uint32_t position)
{
    const Group *group = &view->groups->list.items[position];
    const char *host = code_index_text(view->code, group->host);
    const char *name = code_index_text(view->code, group->name);
    switch (view->by) {
    case BY_STACK:
        return json_pack("{s:s, s:o}", "name", name, "stack", stack_to_json(view, group->stack));
    case BY_LINE:
        return line_to_json(view, group);
    case BY_MODULE:
        return json_pack("{s:s, s:s}", "name", name, "module", name);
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
        return cgroup_to_json(code_index_text(view->code, group->cgroup));
    case BY_CPU:
        return json_pack("{s:o, s:s}", "cpu",
                         group->cpu == CPU_ANY ? json_null() : json_integer(group->cpu), "host",
                         host);
    default:
        return json_pack("{s:s}", "name", host);
    }
}
