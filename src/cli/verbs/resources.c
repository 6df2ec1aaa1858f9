/* perfsnap resources */
#include "cli/output/resources.h"

#include <inttypes.h>
#include <math.h>

#include "cli/options/selection.h"
#include "cli/options/verb.h"
#include "cli/output/coverage.h"
#include "cli/output/progress.h"
#include "cli/output/table.h"
#include "cli/output/unmatched.h"
#include "query/selection/read.h"

enum { DEFAULT_LIMIT = 25, DEFAULT_TIMELINES = 5 };
enum { BARS_DEFAULT = 48, BARS_MIN = 16, BARS_MOST = 160, BESIDE_BARS = 60 };

typedef struct Resources {
    Selection selection;
    size_t limit; /* 0 for all */
    bool has_limit, json;

    ResourceTable table;
    Coverage coverage;
    const ResourceRow *rows; /* the machines, then the others that are shown */
    size_t machines, shown, left_out;
} Resources;

static void resources_deinit(Resources *resources)
{
    selection_deinit(&resources->selection);
    resource_table_deinit(&resources->table);
    coverage_deinit(&resources->coverage);
}

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    return resource_table_add(context, profile);
}

static int gather(Resources *resources, Error *error)
{
    ResourceTable *table = &resources->table;
    ReadProgress progress = read_progress_start();
    TRY(selection_read(&resources->selection, &progress.observer, add_profile, table,
                       &resources->coverage, error));
    resource_table_sort(table);
    resources->rows = table->rows.items;
    VEC_FOREACH (row, &table->rows)
        resources->machines += row->scope == USAGE_OF_MACHINE;
    size_t others = table->rows.count - resources->machines;
    resources->shown = resources->machines + MIN(others, resources->limit ?: others);
    resources->left_out = table->rows.count - resources->shown;
    return 0;
}

/* The table */

typedef struct Column {
    const char *title;
    Figure figure;
    bool hides_zeros; /* it is left out if it has nothing else */
} Column;

static const Column columns[] = {
    {"Cores", FIGURE_CORES, false},
    {"Quota", FIGURE_CPU_LIMIT_CORES, false},
    {"Throttled", FIGURE_THROTTLED_PERCENT, true},
    {"Steal", FIGURE_STEAL_PERCENT, true},
    {"CPU-P", FIGURE_CPU_PRESSURE_PERCENT, false},
    {"Mem-P", FIGURE_MEMORY_PRESSURE_PERCENT, false},
    {"IO-P", FIGURE_IO_PRESSURE_PERCENT, false},
    {"Memory", FIGURE_MEMORY_BYTES, false},
    {"Peak", FIGURE_MEMORY_PEAK_BYTES, false},
    {"Change", FIGURE_MEMORY_CHANGE_BYTES, false},
    {"Limit", FIGURE_MEMORY_LIMIT_BYTES, false},
    {"OOM", FIGURE_OOM_KILLS, true},
    {"Read", FIGURE_READ_BYTES, true},
    {"Written", FIGURE_WRITTEN_BYTES, true},
};

static bool has_column(const Resources *resources, const Column *column, size_t first)
{
    for (size_t i = first; i < resources->shown; i++) {
        double value = usage_figure(&resources->rows[i].total, column->figure);
        if (!isnan(value) && (value != 0 || !column->hides_zeros))
            return true;
    }
    return false;
}

static void add_names(const Resources *resources, const ResourceRow *row, Table *table)
{
    const ResourceTable *all = &resources->table;
    if (resources->coverage.hosts.count > 1)
        table_add_cell(table, "%s", resource_text(all, row->host));
    if (row->scope == USAGE_OF_PROCESS && row->pid == PID_MERGED)
        table_add_cell(table, "-");
    else if (row->scope == USAGE_OF_PROCESS)
        table_add_cell(table, "%" PRIu32, row->pid);
    table_add_cell(table, "%s", resource_name(all, row));
    if (row->scope == USAGE_OF_PROCESS)
        table_add_cell(table, "%s", resource_cgroup_name(all, row));
}

/* The machines are rows beside cgroups, which have the same figures. */
static int render_table(const Resources *resources, const Terminal *terminal, Buffer *out)
{
    bool of_processes = resources->table.with_processes;
    size_t first = of_processes ? resources->machines : 0;
    bool has[ARRAY_LEN(columns)];
    CLEANUP(table_deinit) Table table = {0};
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        if ((has[i] = has_column(resources, &columns[i], first)))
            table_add_column(&table, columns[i].title, COLUMN_NUMBER);
    table.splittable_columns = table.columns.count;
    ColumnKind name_kind = terminal->width > 0 ? COLUMN_NAME : COLUMN_TEXT;
    if (resources->coverage.hosts.count > 1)
        table_add_column(&table, "Host", name_kind);
    if (of_processes) {
        table_add_column(&table, "PID", COLUMN_NUMBER);
        table_add_column(&table, "Process", name_kind);
    }
    table_add_column(&table, "Cgroup", COLUMN_NAME);

    for (size_t position = first; position < resources->shown; position++) {
        const ResourceRow *row = &resources->rows[position];
        for (size_t i = 0; i < ARRAY_LEN(columns); i++) {
            Figure figure = columns[i].figure;
            if (has[i])
                table_add_cell(&table, "%s",
                               figure_text(figure, usage_figure(&row->total, figure)).text);
            if (has[i] && usage_is_held_back_by(&row->total, figure))
                table_style_cell(&table, STYLE_RED);
        }
        add_names(resources, row, &table);
    }
    return first < resources->shown ? table_render(&table, terminal, out) : 0;
}

/* The timelines */

static const Column lines[] = {
    {"Cores", FIGURE_CORES, false},
    {"Throttled", FIGURE_THROTTLED_PERCENT, true},
    {"Steal", FIGURE_STEAL_PERCENT, true},
    {"CPU pressure", FIGURE_CPU_PRESSURE_PERCENT, true},
    {"Memory pressure", FIGURE_MEMORY_PRESSURE_PERCENT, true},
    {"I/O pressure", FIGURE_IO_PRESSURE_PERCENT, true},
    {"Memory", FIGURE_MEMORY_PEAK_BYTES, false},
    {"OOM kills", FIGURE_OOM_KILLS, true},
    {"I/O", FIGURE_IO_BYTES_PER_SECOND, true},
};

static size_t bar_count(const Terminal *terminal)
{
    size_t room = MAX(terminal->width, (size_t)BESIDE_BARS + BARS_MIN) - BESIDE_BARS;
    return terminal->width == 0 ? BARS_DEFAULT : MIN(room, (size_t)BARS_MOST);
}

/* Whatever was read leaves a mark, and a gap none. */
static void draw_line(const ResourceRow *row, const Column *line, Span span,
                      const Terminal *terminal, Buffer *out)
{
    double heights[BARS_MOST];
    size_t count = bar_count(terminal);
    const UsageSum *highest = resource_row_to_bars(row, line->figure, span, heights, count);
    double top = highest ? usage_figure(highest, line->figure) : 0;
    if (!highest || (line->hides_zeros && top < 1))
        return;

    buffer_printf(out, "  %-16s", line->title);
    for (size_t i = 0; i < count; i++) {
        long level = top > 0 && heights[i] > 0 ? lround(heights[i] / top * BAR_LEVELS) : 0;
        buffer_append_text(out, terminal_bar(terminal, isnan(heights[i]) ? 0 : MAX(level, 1)));
    }
    buffer_printf(out, "  up to %s at %s\n", figure_text(line->figure, top).text,
                  time_text(highest->usage.start_ns).text);
}

static void draw_timelines(const Resources *resources, const Terminal *terminal, Buffer *out)
{
    const ResourceTable *table = &resources->table;
    Span span = coverage_span(&resources->coverage);
    buffer_printf(out, "\nThe highest interval of each %s, from %s:\n",
                  units_format_span((span.end_ns - span.start_ns) / bar_count(terminal)).text,
                  time_text(span.start_ns).text);
    for (size_t i = table->with_processes ? resources->machines : 0; i < resources->shown; i++) {
        const ResourceRow *row = &resources->rows[i];
        terminal_append(terminal, STYLE_BOLD, resource_name(table, row), out);
        if (row->scope == USAGE_OF_PROCESS && row->pid != PID_MERGED)
            buffer_printf(out, " (%" PRIu32 ")", row->pid);
        if (resources->coverage.hosts.count > 1)
            buffer_printf(out, " on %s", resource_text(table, row->host));
        buffer_append_byte(out, '\n');
        for (size_t line = 0; line < ARRAY_LEN(lines); line++)
            draw_line(row, &lines[line], span, terminal, out);
    }
    if (table->step_ns > 0)
        buffer_printf(out, "There were too many intervals, so those of each %s are added up\n",
                      units_format_span(table->step_ns).text);
}

/* The answer */

static const char *grouping_of(const Resources *resources)
{
    return resources->table.with_processes ? "process" : "cgroup";
}

/* The window under way ends with its last reading, and older releases took none. */
static void describe_time_read(const Resources *resources, Buffer *out)
{
    uint64_t read_ns = 0;
    for (size_t i = 0; i < resources->machines; i++)
        read_ns = MAX(read_ns, resources->rows[i].total.ns);
    uint64_t covered_ns = coverage_duration_ns(&resources->coverage);
    if (read_ns > 0 && read_ns + MAX(GAP_MIN_NS, covered_ns / 100) <= covered_ns)
        buffer_printf(out, "Note:    resources were read for %s of that time\n",
                      units_format_span(read_ns).text);
}

static int print_text(const Resources *resources)
{
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    terminal_append(&terminal, STYLE_BOLD, "Resources", &out);
    buffer_printf(&out, " by %s\n", grouping_of(resources));
    coverage_describe_time(&resources->coverage, &out);
    describe_time_read(resources, &out);
    buffer_append_byte(&out, '\n');
    if (resources->table.rows.count == 0) {
        buffer_append_text(&out, "No resources were read in this time. The always-on recording "
                                 "reads them at each ResourceInterval=.\n");
        return terminal_print(&out);
    }

    TRY(render_table(resources, &terminal, &out));
    if (resources->left_out > 0)
        buffer_printf(&out, "and %zu more; --limit 0 shows all\n", resources->left_out);
    if (resources->shown == resources->machines)
        buffer_printf(&out, "No %s of the selection was read.\n",
                      resources->table.with_processes ? "large process" : "cgroup");
    if (!resources->table.with_processes)
        buffer_append_text(&out, "\nThrottled: the periods in which the CPU quota ran out. "
                                 "-P: pressure, the time in which a task was stalled.\n");
    if (resources->table.with_timelines)
        draw_timelines(resources, &terminal, &out);
    return terminal_print(&out);
}

static json_t *rows_to_json(const Resources *resources, size_t first, size_t end)
{
    json_t *array = json_array();
    for (size_t i = first; i < end; i++)
        output_json_append(&array, resource_row_to_json(&resources->table, &resources->rows[i]));
    return array;
}

static int print_json(const Resources *resources)
{
    return output_json(json_pack("{s:s, s:o, s:o, s:o}", "by", grouping_of(resources), "coverage",
                                 coverage_to_json(&resources->coverage), "machines",
                                 rows_to_json(resources, 0, resources->machines), "rows",
                                 rows_to_json(resources, resources->machines, resources->shown)));
}

static int take_option(Resources *resources, int option, char **argv)
{
    switch (option) {
    case 'b':
        resources->table.with_processes = strcasecmp(optarg, "process") == 0;
        if (!resources->table.with_processes && strcasecmp(optarg, "cgroup") != 0)
            return verb_usage_error(argv[0], "--by takes cgroup or process, not \"%s\"", optarg);
        break;
    case 't':
        resources->table.with_timelines = true;
        break;
    case 'j':
        resources->json = true;
        break;
    case 'n':
        resources->has_limit = true;
        return verb_take_limit(argv, &resources->limit);
    default:
        return selection_take_option(&resources->selection, option, argv);
    }
    return EXIT_SUCCESS;
}

/* Samples say which cgroups held the chosen processes, and JSON's coverage counts those on a CPU.
 */
static uint32_t unneeded_kinds(const Resources *resources)
{
    if (selection_chooses_processes(&resources->selection))
        return 0;
    return resources->json ? UINT32_C(1) << SAMPLE_WAITING : UINT32_MAX;
}

static int take_arguments(Resources *resources, int argc, char **argv)
{
    static const struct option options[] = {
        {"by", required_argument, NULL, 'b'},
        {"timeline", no_argument, NULL, 't'},
        {"limit", required_argument, NULL, 'n'},
        {"json", no_argument, NULL, 'j'},
        SELECTION_OPTIONS,
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":n:", options, NULL)) != -1;)
        TRY_STATUS(take_option(resources, option, argv));
    if (resources->selection.kind == SAMPLE_WAITING)
        return verb_usage_error(argv[0],
                                "--waiting and --wait choose samples; try \"perfsnap report\"");
    const ResourceTable *table = &resources->table;
    if (!resources->has_limit && !resources->json)
        resources->limit = table->with_timelines ? DEFAULT_TIMELINES : DEFAULT_LIMIT;
    if (!table->with_processes && !table->with_timelines)
        resources->selection.needs = NEEDS_MODULE_SUMS;
    resources->selection.all_kinds = true;
    selection_require(&resources->selection,
                      SNAPSHOTS_ONLY("resources", "figures of cgroups or processes"));
    resources->selection.unneeded_kinds = unneeded_kinds(resources);
    return selection_take_paths(&resources->selection, argc, argv);
}

static int run(int argc, char **argv)
{
    CLEANUP(resources_deinit) Resources resources = {0};
    TRY_STATUS(take_arguments(&resources, argc, argv));
    Error error = {0};
    int r = gather(&resources, &error);
    if (r >= 0)
        r = resources.json ? print_json(&resources) : print_text(&resources);
    unmatched_warn_of_steps(&resources.coverage, "");
    unmatched_warn(&resources.coverage.unmatched, "");
    return verb_exit_status(r, &error) ?: coverage_exit_status(&resources.coverage);
}

const Verb resources_verb = {
    .name = "resources",
    .summary = "show what cgroups used, their limits and their pressure",
    .help = "Usage: perfsnap resources [OPTION]... [SELECTION]\n"
            "\n"
            "Shows the kernel's accounting for the machine and each cgroup: CPU, throttling\n"
            "by a CPU quota, pressure, memory, OOM kills and I/O. Cgroups that met a limit\n"
            "come first. A cgroup's figures include those below it. By process it shows the\n"
            "resident memory of the larger ones.\n"
            "\n"
            "Options:\n"
            "  --by WHAT      cgroup (default), process\n"
            "  --timeline     draw each row's figures over time\n"
            "  -n, --limit N  N rows, or all for 0 (default: 25, 5 timelines, all in JSON)\n"
            "  --json         print JSON\n"
            "\n" SOURCE_HELP SPAN_HELP STACK_HELP OWNER_HELP "\n"
            "Examples:\n"
            "  perfsnap resources --since -1h\n"
            "  perfsnap resources --unit postgresql --since 03:00 --until 04:00 --timeline\n"
            "  perfsnap resources --by process --since -7d --timeline\n",
    .run = run,
};
