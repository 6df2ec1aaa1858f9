#include "cli/verbs/diff/view.h"

#include <math.h>

#include "cli/output/coverage.h"
#include "cli/output/group.h"
#include "cli/output/json.h"
#include "cli/output/table.h"
#include "common/base/clock.h"
#include "common/base/units.h"

enum { PATH_STEPS_SHOWN = 6, MODULES_SHOWN = 3 };

#define LENGTHS_DIFFER 0.1

static bool is_of_waiting(const Diff *diff)
{
    return diff->request->selection.kind == SAMPLE_WAITING;
}

static bool is_of_groups(const Diff *diff)
{
    return diff->request->by != BY_SYMBOL;
}

static GroupView groups_of(const Diff *diff)
{
    return (GroupView){diff->request->by, &diff->comparison.groups, &diff->comparison.code};
}

/* Nanoseconds become seconds, and so nanoseconds a second become cores or threads. */
static double in_units(const Diff *diff, double rate)
{
    return diff->of_time ? rate / NS_PER_S : rate;
}

/* Enough to give the larger total four digits. */
static int decimals(const Diff *diff)
{
    const double *rates = diff->verdicts.total.rates;
    double total = in_units(diff, fmax(rates[BEFORE], rates[AFTER]));
    return total > 0 ? (int)fmin(fmax(3 - floor(log10(total) + 0.1), 0), 15) : 3;
}

static const char *text_of(const Diff *diff, StringId id)
{
    return code_index_text(&diff->comparison.code, id);
}

static const CodeKey *key_of(const Diff *diff, const Verdict *verdict, size_t position)
{
    return verdict_key(&diff->comparison, &diff->verdicts, verdict, position);
}

static const char *function_name(const Diff *diff, const Verdict *verdict)
{
    return text_of(diff, key_of(diff, verdict, 0)->name);
}

static const char *module_path(const Diff *diff, const Verdict *verdict, size_t position)
{
    return text_of(
        diff, diff->comparison.code.modules.items[key_of(diff, verdict, position)->module].path);
}

static bool is_inlined(const Diff *diff, const Verdict *verdict)
{
    for (size_t i = 0; i < verdict->key_count; i++)
        if (!key_of(diff, verdict, i)->inlined)
            return false;
    return true;
}

/* The verdicts that the limit leaves, in their order. Smaller rises do not crowd out falls. */
static int choose(const DiffView *view, const VerdictList *all, VerdictList *out)
{
    VEC_FOREACH (verdict, all)
        if (view->with_noise || verdict_is_real(verdict))
            TRY(VEC_PUSH(out, *verdict));
    if (view->limit == 0 || out->count <= view->limit)
        return 0;

    const Verdict *items = out->items;
    size_t rises = 0;
    while (rises < out->count && items[rises].own.real && items[rises].own.difference > 0)
        rises++;
    size_t kept = 0;
    size_t next = rises;
    while (kept < rises && kept + (next - rises) < view->limit) {
        bool fall = kept > 0 && next < out->count && items[next].own.real &&
                    -items[next].own.difference > items[kept].own.difference;
        *(fall ? &next : &kept) += 1;
    }
    memmove(&out->items[kept], &items[rises], (view->limit - kept) * sizeof(Verdict));
    out->count = view->limit;
    return 0;
}

static void add_difference(const Diff *diff, const Change *change, Table *table)
{
    table_add_cell(table, "%s%+.*f", change->real ? "" : "~", decimals(diff),
                   in_units(diff, change->difference));
    table_style_cell(table, !change->real            ? STYLE_DIM
                            : change->difference > 0 ? STYLE_RED
                                                     : STYLE_GREEN);
}

/* A row starts with its real figure, if it has one. Noise, Before and After are of that figure. */
static bool leads_with_cumulative(const Verdict *verdict)
{
    return verdict->cumulative.real && !verdict->own.real;
}

static void add_numbers(const Diff *diff, const Verdict *verdict, Table *table)
{
    bool cumulative = leads_with_cumulative(verdict);
    const Change *first = cumulative ? &verdict->cumulative : &verdict->own;
    add_difference(diff, first, table);
    table_add_cell(table, "%.*f", decimals(diff), in_units(diff, first->noise));
    for (Side side = BEFORE; side < SIDES; side++)
        table_add_cell(table, "%.*f", decimals(diff), in_units(diff, first->rates[side]));
    if (!is_of_groups(diff))
        add_difference(diff, cumulative ? &verdict->own : &verdict->cumulative, table);
}

static const CodeKey *key_at(const Diff *diff, uint32_t position)
{
    return &diff->comparison.code.keys.items[position];
}

/* Replaces `out` with the keys of a path, from its root down. */
static int path_keys(const Diff *diff, uint32_t path, U32Vec *out)
{
    const CallPath *paths = diff->comparison.paths.items;
    size_t depth = 0;
    for (uint32_t step = path; step != NO_PARENT; step = paths[step].parent)
        depth++;
    out->count = 0;
    TRY(VEC_EXTEND(out, depth));
    for (uint32_t step = path; step != NO_PARENT; step = paths[step].parent)
        out->items[--depth] = paths[step].key;
    return 0;
}

static int add_path_cell(const Diff *diff, uint32_t path, Table *table)
{
    AUTO_VEC U32Vec functions = {0};
    TRY(path_keys(diff, path, &functions));
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (size_t i = 0; i < MIN(functions.count, (size_t)PATH_STEPS_SHOWN); i++) {
        const CodeKey *key = key_at(diff, functions.items[functions.count - 1 - i]);
        buffer_printf(&text, "%s%s", i > 0 ? " < " : "", text_of(diff, key->name));
        if (*code_index_script_file(&diff->comparison.code, key))
            buffer_printf(&text, " (%s)", basename(text_of(diff, key->file)));
    }
    table_add_cell(table, "%s%s", buffer_text(&text),
                   functions.count > PATH_STEPS_SHOWN ? " < ..." : "");
    return buffer_status(&text);
}

static int add_function_cells(const Diff *diff, const Verdict *verdict, Table *table)
{
    table_add_cell(table, "%s%s", function_name(diff, verdict),
                   is_inlined(diff, verdict) ? " (inlined)" : "");
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (size_t i = 0; i < MIN(verdict->key_count, MODULES_SHOWN); i++) {
        const char *file = code_index_script_file(&diff->comparison.code, key_of(diff, verdict, i));
        buffer_printf(&text, "%s%s%s%s", i > 0 ? ", " : "", basename(module_path(diff, verdict, i)),
                      *file ? " " : "", file);
    }
    table_add_cell(table, "%s%s", buffer_text(&text),
                   verdict->key_count > MODULES_SHOWN ? ", ..." : "");
    return buffer_status(&text);
}

/* Adds the rows that lead with the cumulative figure, or the others. Returns how many. */
static int fill_table(const Diff *diff, const VerdictList *shown, bool of_paths, bool cumulative,
                      Table *table)
{
    const char *const titles[] = {cumulative ? "Cumul." : "Own", "Noise", "Before", "After",
                                  cumulative ? "Own" : "Cumul."};
    for (size_t i = 0; i < ARRAY_LEN(titles); i++)
        table_add_column(table, titles[i], COLUMN_NUMBER);
    table_add_column(table, of_paths ? "Call path" : "Function", COLUMN_NAME);
    if (!of_paths)
        table_add_column(table, "Module", COLUMN_NAME);
    int rows = 0;
    VEC_FOREACH (verdict, shown) {
        if (leads_with_cumulative(verdict) != cumulative)
            continue;
        add_numbers(diff, verdict, table);
        TRY(of_paths ? add_path_cell(diff, verdict->index, table)
                     : add_function_cells(diff, verdict, table));
        rows++;
    }
    return rows;
}

static int render_groups(const DiffView *view, const Terminal *terminal, Buffer *out)
{
    static const char *const titles[] = {"Change", "Noise", "Before", "After"};
    GroupView groups = groups_of(view->diff);
    AUTO_VEC VerdictList shown = {0};
    TRY(choose(view, &view->diff->verdicts.functions, &shown));
    if (shown.count == 0) {
        buffer_printf(out, "\nNo %s changed by more than noise.\n", grouping_name(groups.by));
        return 0;
    }
    CLEANUP(table_deinit) Table table = {0};
    for (size_t i = 0; i < ARRAY_LEN(titles); i++)
        table_add_column(&table, titles[i], COLUMN_NUMBER);
    group_add_columns(&groups, &table);
    VEC_FOREACH (verdict, &shown) {
        add_numbers(view->diff, verdict, &table);
        group_add_cells(&groups, verdict->index, &table);
    }
    buffer_append_byte(out, '\n');
    return table_render(&table, terminal, out);
}

static int render_verdicts(const DiffView *view, const VerdictList *all, const Terminal *terminal,
                           Buffer *out)
{
    bool of_paths = all == &view->diff->verdicts.paths;
    AUTO_VEC VerdictList shown = {0};
    TRY(choose(view, all, &shown));
    if (shown.count == 0 && !of_paths)
        buffer_append_text(out, "\nNo function changed by more than noise.\n");
    for (int cumulative = false; cumulative <= true; cumulative++) {
        CLEANUP(table_deinit) Table table = {0};
        if (TRY(fill_table(view->diff, &shown, of_paths, cumulative, &table)) == 0)
            continue;
        buffer_append_text(out, cumulative ? "\nOnly the cumulative change is real:\n" : "\n");
        TRY(table_render(&table, terminal, out));
    }
    return 0;
}

static void describe_total(const Diff *diff, Buffer *out)
{
    const Change *total = &diff->verdicts.total;
    bool many_hosts =
        diff->coverages[BEFORE].hosts.count > 1 || diff->coverages[AFTER].hosts.count > 1;
    const char *amount = is_of_waiting(diff) ? "seconds" : "CPU seconds";
    if (is_of_waiting(diff))
        buffer_append_text(out, "\nWaiting time, in ");
    else
        buffer_printf(out, "\nOn-CPU %s (%s), in ", diff->of_time ? "time" : "events",
                      diff->event.items[0]);
    if (diff->of_time && diff->request->per == PER_SECOND)
        buffer_append_text(out, is_of_waiting(diff) ? "threads" : "cores");
    else
        buffer_printf(out, "%s a %s", diff->of_time ? amount : "events",
                      exposure_name(diff->request->per));
    buffer_printf(out, "%s: %.*f to %.*f",
                  many_hosts && diff->request->per == PER_SECOND ? " a host" : "", decimals(diff),
                  in_units(diff, total->rates[BEFORE]), decimals(diff),
                  in_units(diff, total->rates[AFTER]));
    if (total->rates[BEFORE] > 0)
        buffer_printf(out, ", %+.1f%%", 100 * total->difference / total->rates[BEFORE]);
    buffer_append_text(out, total->real ? "\n" : ", within noise\n");
}

static void describe_noise(const Diff *diff, Buffer *out)
{
    const Batches *batches = diff->comparison.batches;
    if (diff->verdicts.model.scatter_bound > 0)
        buffer_printf(out,
                      "Noise (~) is judged from sampling and from the scatter of %zu and %zu %s.\n",
                      batches[BEFORE].exposures.count, batches[AFTER].exposures.count,
                      diff->request->runs[BEFORE].count > 1 || diff->request->runs[AFTER].count > 1
                          ? "runs"
                          : "files");
    else
        buffer_printf(
            out,
            "Noise (~) is judged from sampling, and is at least %.0f%%; several runs a side tell more.\n",
            100 * diff->verdicts.model.floor);

    double before_s = batches[BEFORE].exposure / (double)diff->request->runs[BEFORE].count;
    double after_s = batches[AFTER].exposure / (double)diff->request->runs[AFTER].count;
    if (diff->request->per == PER_SECOND &&
        diff->coverages[AFTER].files == diff->request->runs[AFTER].count &&
        fabs(after_s - before_s) > LENGTHS_DIFFER * before_s)
        buffer_append_text(
            out, "The runs differ in length. If each did the same work, use --per-run.\n");
}

static UnitText seconds_text(double seconds)
{
    return units_format_span((uint64_t)(seconds * NS_PER_S));
}

static void describe_partial_run(const PartialRun *part, Buffer *out)
{
    const char *path = part->run->path;
    buffer_printf(out, "Note:    only a part of %s", path ? "" : "a run");
    if (path)
        text_append_clean(out, path, strlen(path));
    buffer_printf(out, " is counted (%s), but as the whole run's work",
                  seconds_text(part->seconds).text);
    if (part->left_out_seconds > 0)
        buffer_printf(out, "; the span leaves out %s", seconds_text(part->left_out_seconds).text);
    if (part->unsampled_seconds > 0)
        buffer_printf(out, "; %s of the span was not sampled",
                      seconds_text(part->unsampled_seconds).text);
    buffer_append_byte(out, '\n');
}

static void describe_unrecorded(const Diff *diff, Side side, Buffer *out)
{
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (languages_have(diff_unrecorded_languages(diff, side), language) && !is_of_groups(diff))
            buffer_printf(out,
                          "Note:    recorded without %s frames, so native functions are compared\n",
                          language_name(language));
}

static void describe_inconclusive(const Diff *diff, Buffer *out)
{
    const Gate *gate = &diff->gate;
    buffer_printf(out, "; the total rose by %.1f%% and the limit is %g%%, but noise is %.1f%%. ",
                  gate->total_percent, gate->limit_percent,
                  100 * diff->verdicts.total.noise / gate->total_before);
    if (gate->runs_needed > 0)
        buffer_printf(out, "It needs %s %zu runs a side to be sure.\n",
                      diff->verdicts.model.scatter_bound > 0 ? "about" : "at least",
                      gate->runs_needed);
    else
        buffer_append_text(
            out, "No number of runs tells so small a rise from drift; raise the limit.\n");
}

static void describe_pass(const Gate *gate, Buffer *out)
{
    buffer_printf(out, "; the total changed by %+.1f%% and the limit is %g%%. ",
                  gate->total_percent, gate->limit_percent);
    if (round(10 * gate->possible_percent) > 0)
        buffer_printf(out, "A rise of up to %.1f%% cannot be excluded.\n", gate->possible_percent);
    else
        buffer_append_text(out, "Even with noise, that is no rise.\n");
}

static void describe_gate(const Diff *diff, const Terminal *terminal, Buffer *out)
{
    static const Style styles[] = {
        [GATE_PASSED] = STYLE_GREEN, [GATE_FAILED] = STYLE_RED, [GATE_INCONCLUSIVE] = STYLE_YELLOW};
    const Gate *gate = &diff->gate;
    buffer_append_text(out, "\nGate: ");
    terminal_append(terminal, styles[gate->verdict], gate_verdict_name(gate->verdict), out);
    if (gate->stalls_decide)
        buffer_printf(out,
                      "; %s lost most samples, which may hide or feign a rise above the limit of "
                      "%g%%. Compare spans or runs without such a loss.\n",
                      units_format_span(diff->coverages[BEFORE].stalled_ns +
                                        diff->coverages[AFTER].stalled_ns)
                          .text,
                      gate->limit_percent);
    else if (gate->verdict == GATE_INCONCLUSIVE)
        describe_inconclusive(diff, out);
    else if (gate->verdict == GATE_FAILED)
        buffer_printf(out, "; %s rose by %.1f%% of the total before, and the limit is %g%%\n",
                      gate->function ?: "the total", gate->rise_percent, gate->limit_percent);
    else
        describe_pass(gate, out);
}

int diff_print_text(const DiffView *view)
{
    const Diff *diff = view->diff;
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    for (Side side = BEFORE; side < SIDES; side++) {
        terminal_append(&terminal, STYLE_BOLD, side == BEFORE ? "Before" : "After", &out);
        buffer_append_byte(&out, '\n');
        coverage_describe(&diff->coverages[side], &out);
        describe_unrecorded(diff, side, &out);
        VEC_FOREACH (part, &diff->partial_runs)
            if (part->side == side)
                describe_partial_run(part, &out);
    }
    describe_total(diff, &out);
    describe_noise(diff, &out);
    TRY(is_of_groups(diff) ? render_groups(view, &terminal, &out)
                           : render_verdicts(view, &diff->verdicts.functions, &terminal, &out));
    TRY(render_verdicts(view, &diff->verdicts.paths, &terminal, &out));
    if (diff->request->has_gate)
        describe_gate(diff, &terminal, &out);
    return terminal_print(&out);
}

static json_t *change_to_json(const Diff *diff, const Change *change)
{
    return json_pack("{s:f, s:f, s:f, s:f, s:b}", "before", in_units(diff, change->rates[BEFORE]),
                     "after", in_units(diff, change->rates[AFTER]), "change",
                     in_units(diff, change->difference), "noise", in_units(diff, change->noise),
                     "real", change->real);
}

static json_t *path_to_json(const Diff *diff, uint32_t path)
{
    AUTO_VEC U32Vec functions = {0};
    json_t *names = path_keys(diff, path, &functions) == 0 ? json_array() : NULL;
    json_t *files = json_array();
    VEC_FOREACH (function, &functions) {
        const CodeKey *key = key_at(diff, *function);
        bool of_script = *code_index_script_file(&diff->comparison.code, key);
        output_json_append(&names, json_string(text_of(diff, key->name)));
        output_json_append(&files, of_script ? json_string(basename(text_of(diff, key->file)))
                                             : json_null());
    }
    return json_pack("{s:o, s:o}", "path", names, "scripts", files);
}

static json_t *function_to_json(const Diff *diff, const Verdict *verdict)
{
    GroupView groups = groups_of(diff);
    if (is_of_groups(diff))
        return group_to_json(&groups, verdict->index);
    json_t *modules = json_array();
    for (size_t i = 0; i < verdict->key_count; i++)
        output_json_append(&modules, json_string(module_path(diff, verdict, i)));
    json_t *object = json_pack("{s:s, s:s, s:o, s:b}", "name", function_name(diff, verdict),
                               "module", module_path(diff, verdict, 0), "modules", modules,
                               "inlined", is_inlined(diff, verdict));
    const CodeKey *key = key_of(diff, verdict, 0);
    Language language = code_index_language(&diff->comparison.code, key);
    if (language != LANGUAGE_NONE) {
        output_json_set(&object, "language", json_string(language_name(language)));
        output_json_set(&object, "file",
                        key->file ? json_string(text_of(diff, key->file)) : json_null());
    }
    return object;
}

static json_t *verdicts_to_json(const DiffView *view, const VerdictList *all)
{
    const Diff *diff = view->diff;
    AUTO_VEC VerdictList shown = {0};
    json_t *array = choose(view, all, &shown) == 0 ? json_array() : NULL;
    VEC_FOREACH (verdict, &shown) {
        json_t *object = all == &diff->verdicts.paths ? path_to_json(diff, verdict->index)
                                                      : function_to_json(diff, verdict);
        output_json_set(&object, "own", change_to_json(diff, &verdict->own));
        output_json_set(&object, "cumulative", change_to_json(diff, &verdict->cumulative));
        output_json_append(&array, object);
    }
    return array;
}

static json_t *partial_runs_to_json(const Diff *diff)
{
    json_t *array = json_array();
    VEC_FOREACH (part, &diff->partial_runs) {
        const char *path = part->run->path;
        // clang-format off
        output_json_append(&array, json_pack("{s:s, s:o, s:f, s:f, s:f}",
            "side", side_name(part->side),
            "path", path ? output_json_text(path) : json_null(),
            "seconds", part->seconds,
            "left_out_seconds", part->left_out_seconds,
            "unsampled_seconds", part->unsampled_seconds));
        // clang-format on
    }
    return array;
}

static json_t *gate_to_json(const Gate *gate)
{
    // clang-format off
    return json_pack("{s:s, s:b, s:f, s:f, s:s?, s:f, s:o}",
        "verdict", gate_verdict_name(gate->verdict),
        "failed", gate->verdict == GATE_FAILED,
        "limit_percent", gate->limit_percent,
        "rise_percent", gate->rise_percent,
        "function", gate->function,
        "possible_rise_percent", gate->possible_percent,
        "runs_needed", gate->runs_needed ? json_integer((json_int_t)gate->runs_needed) : json_null());
    // clang-format on
}

int diff_print_json(const DiffView *view)
{
    const Diff *diff = view->diff;
    const char *seconds = is_of_waiting(diff) ? "seconds" : "cpu_seconds";
    json_t *object = json_pack(
        "{s:s, s:s, s:s, s:s, s:b}", "by", grouping_name(diff->request->by), "event",
        diff->event.items[0], "unit", diff->of_time ? seconds : "events", "per",
        exposure_name(diff->request->per), "scatter_known", diff->verdicts.model.scatter_bound > 0);
    output_json_set(&object, "before", coverage_to_json(&diff->coverages[BEFORE]));
    output_json_set(&object, "after", coverage_to_json(&diff->coverages[AFTER]));
    output_json_set(&object, "total", change_to_json(diff, &diff->verdicts.total));
    output_json_set(&object, "functions", verdicts_to_json(view, &diff->verdicts.functions));
    output_json_set(&object, "paths", verdicts_to_json(view, &diff->verdicts.paths));
    output_json_set(&object, "partial_runs", partial_runs_to_json(diff));
    if (diff->request->has_gate)
        output_json_set(&object, "gate", gate_to_json(&diff->gate));
    return output_json(object);
}
