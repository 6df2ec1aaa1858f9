#include "cli/verbs/diff/view.h"

#include <math.h>

#include "cli/output/json.h"
#include "cli/output/table.h"
#include "common/base/clock.h"

enum { PATH_STEPS_SHOWN = 6, MODULES_SHOWN = 3 };

#define LENGTHS_DIFFER 0.1

const char *exposure_name(Exposure per)
{
    return per == PER_SECOND ? "second" : per == PER_RUN ? "run" : "unit of work";
}

/* Nanoseconds become seconds, and so nanoseconds a second become cores. */
static double in_units(const DiffView *view, double rate)
{
    return view->of_time ? rate / NS_PER_S : rate;
}

/* Enough to give the larger total four digits. */
static int decimals(const DiffView *view)
{
    const double *rates = view->verdicts->total.rates;
    double total = in_units(view, fmax(rates[BEFORE], rates[AFTER]));
    return total > 0 ? (int)fmin(fmax(3 - floor(log10(total) + 0.1), 0), 15) : 3;
}

static const char *text_of(const DiffView *view, StringId id)
{
    return code_index_text(&view->comparison->code, id);
}

static const CodeUnit *unit_of(const DiffView *view, const Verdict *verdict, size_t position)
{
    return verdict_unit(view->comparison, view->verdicts, verdict, position);
}

static const char *function_name(const DiffView *view, const Verdict *verdict)
{
    return text_of(view, unit_of(view, verdict, 0)->name);
}

static const char *module_path(const DiffView *view, const Verdict *verdict, size_t position)
{
    return text_of(
        view, view->comparison->code.modules.items[unit_of(view, verdict, position)->module].path);
}

static bool is_inlined(const DiffView *view, const Verdict *verdict)
{
    for (size_t i = 0; i < verdict->unit_count; i++)
        if (!unit_of(view, verdict, i)->inlined)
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

static void add_difference(const DiffView *view, const Change *change, Table *table)
{
    table_add_cell(table, "%s%+.*f", change->real ? "" : "~", decimals(view),
                   in_units(view, change->difference));
    table_style_cell(table, !change->real            ? STYLE_DIM
                            : change->difference > 0 ? STYLE_RED
                                                     : STYLE_GREEN);
}

static void add_numbers(const DiffView *view, const Verdict *verdict, Table *table)
{
    add_difference(view, &verdict->own, table);
    table_add_cell(table, "%.*f", decimals(view), in_units(view, verdict->own.noise));
    for (Side side = BEFORE; side < SIDES; side++)
        table_add_cell(table, "%.*f", decimals(view), in_units(view, verdict->own.rates[side]));
    add_difference(view, &verdict->cumulative, table);
}

/* Replaces `out` with the names of a path, from its root down. */
static int trace_path(const DiffView *view, uint32_t path, U32Vec *out)
{
    const CallPath *paths = view->comparison->paths.items;
    size_t depth = 0;
    for (uint32_t step = path; step != NO_PARENT; step = paths[step].parent)
        depth++;
    out->count = 0;
    TRY(VEC_EXTEND(out, depth));
    for (uint32_t step = path; step != NO_PARENT; step = paths[step].parent)
        out->items[--depth] = paths[step].name;
    return 0;
}

static int add_path_cell(const DiffView *view, uint32_t path, Table *table)
{
    AUTO_VEC U32Vec functions = {0};
    TRY(trace_path(view, path, &functions));
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (size_t i = 0; i < MIN(functions.count, (size_t)PATH_STEPS_SHOWN); i++)
        buffer_printf(&text, "%s%s", i > 0 ? " < " : "",
                      text_of(view, functions.items[functions.count - 1 - i]));
    table_add_cell(table, "%s%s", buffer_text(&text),
                   functions.count > PATH_STEPS_SHOWN ? " < ..." : "");
    return buffer_status(&text);
}

static int add_function_cells(const DiffView *view, const Verdict *verdict, Table *table)
{
    table_add_cell(table, "%s%s", function_name(view, verdict),
                   is_inlined(view, verdict) ? " (inlined)" : "");
    CLEANUP(buffer_deinit) Buffer text = {0};
    for (size_t i = 0; i < MIN(verdict->unit_count, MODULES_SHOWN); i++)
        buffer_printf(&text, "%s%s", i > 0 ? ", " : "", basename(module_path(view, verdict, i)));
    table_add_cell(table, "%s%s", buffer_text(&text),
                   verdict->unit_count > MODULES_SHOWN ? ", ..." : "");
    return buffer_status(&text);
}

static int render_verdicts(const DiffView *view, const VerdictList *all, const Terminal *terminal,
                           Buffer *out)
{
    static const char *const titles[] = {"Own", "Noise", "Before", "After", "Cumul."};
    bool of_paths = all == &view->verdicts->paths;
    AUTO_VEC VerdictList shown = {0};
    TRY(choose(view, all, &shown));
    if (shown.count == 0) {
        buffer_append_text(out, of_paths ? "" : "\nNo function changed by more than noise.\n");
        return 0;
    }

    CLEANUP(table_deinit) Table table = {0};
    for (size_t i = 0; i < ARRAY_LEN(titles); i++)
        table_add_column(&table, titles[i], COLUMN_NUMBER);
    table_add_column(&table, of_paths ? "Call path" : "Function", COLUMN_NAME);
    if (!of_paths)
        table_add_column(&table, "Module", COLUMN_NAME);
    VEC_FOREACH (verdict, &shown) {
        add_numbers(view, verdict, &table);
        TRY(of_paths ? add_path_cell(view, verdict->subject, &table)
                     : add_function_cells(view, verdict, &table));
    }
    buffer_append_byte(out, '\n');
    return table_render(&table, terminal, out);
}

static void describe_total(const DiffView *view, Buffer *out)
{
    const Change *total = &view->verdicts->total;
    bool many_hosts =
        view->coverages[BEFORE].hosts.count > 1 || view->coverages[AFTER].hosts.count > 1;
    buffer_printf(out, "\nOn-CPU %s (%s), in ", view->of_time ? "time" : "events", view->event);
    if (view->of_time && view->per == PER_SECOND)
        buffer_append_text(out, "cores");
    else
        buffer_printf(out, "%s a %s", view->of_time ? "CPU seconds" : "events",
                      exposure_name(view->per));
    buffer_printf(out, "%s: %.*f to %.*f", many_hosts && view->per == PER_SECOND ? " a host" : "",
                  decimals(view), in_units(view, total->rates[BEFORE]), decimals(view),
                  in_units(view, total->rates[AFTER]));
    if (total->rates[BEFORE] > 0)
        buffer_printf(out, ", %+.1f%%", 100 * total->difference / total->rates[BEFORE]);
    buffer_append_text(out, total->real ? "\n" : ", within noise\n");
}

static void describe_noise(const DiffView *view, Buffer *out)
{
    const Batches *batches = view->comparison->batches;
    if (view->verdicts->model.scatter_bound > 0)
        buffer_printf(out,
                      "Noise (~) is judged from sampling and from the scatter of %zu and %zu %s.\n",
                      batches[BEFORE].exposures.count, batches[AFTER].exposures.count,
                      view->runs[BEFORE] > 1 || view->runs[AFTER] > 1 ? "runs" : "files");
    else
        buffer_printf(
            out,
            "Noise (~) is judged from sampling, and is at least %.0f%%; several runs a side tell more.\n",
            100 * view->verdicts->model.floor);

    double before_s = batches[BEFORE].exposure / (double)view->runs[BEFORE];
    double after_s = batches[AFTER].exposure / (double)view->runs[AFTER];
    if (view->per == PER_SECOND && view->coverages[AFTER].files == view->runs[AFTER] &&
        fabs(after_s - before_s) > LENGTHS_DIFFER * before_s)
        buffer_append_text(
            out, "The runs differ in length. If each did the same work, use --per-run.\n");
}

static void describe_gate(const Gate *gate, const Terminal *terminal, Buffer *out)
{
    buffer_append_text(out, "\nGate: ");
    terminal_append(terminal, gate->failed ? STYLE_RED : STYLE_GREEN,
                    gate->failed ? "failed" : "passed", out);
    if (gate->failed)
        buffer_printf(out, "; %s rose by %.1f%% of the total before, and the limit is %g%%\n",
                      gate->culprit ?: "the total", gate->rise_percent, gate->limit_percent);
    else
        buffer_printf(out, "; no rise that is real exceeds %g%% of the total before\n",
                      gate->limit_percent);
}

int diff_print_text(const DiffView *view)
{
    Terminal terminal = terminal_of(STDOUT_FILENO);
    CLEANUP(buffer_deinit) Buffer out = {0};
    for (Side side = BEFORE; side < SIDES; side++) {
        terminal_append(&terminal, STYLE_BOLD, side == BEFORE ? "Before" : "After", &out);
        buffer_append_byte(&out, '\n');
        coverage_describe(&view->coverages[side], &out);
    }
    describe_total(view, &out);
    describe_noise(view, &out);
    TRY(render_verdicts(view, &view->verdicts->functions, &terminal, &out));
    TRY(render_verdicts(view, &view->verdicts->paths, &terminal, &out));
    if (view->gate.active)
        describe_gate(&view->gate, &terminal, &out);
    return terminal_print(&out);
}

static json_t *change_to_json(const DiffView *view, const Change *change)
{
    return json_pack("{s:f, s:f, s:f, s:f, s:b}", "before", in_units(view, change->rates[BEFORE]),
                     "after", in_units(view, change->rates[AFTER]), "change",
                     in_units(view, change->difference), "noise", in_units(view, change->noise),
                     "real", change->real);
}

static json_t *path_to_json(const DiffView *view, uint32_t path)
{
    AUTO_VEC U32Vec functions = {0};
    json_t *names = trace_path(view, path, &functions) == 0 ? json_array() : NULL;
    VEC_FOREACH (function, &functions)
        output_json_append(&names, json_string(text_of(view, *function)));
    return json_pack("{s:o}", "path", names);
}

static json_t *function_to_json(const DiffView *view, const Verdict *verdict)
{
    json_t *modules = json_array();
    for (size_t i = 0; i < verdict->unit_count; i++)
        output_json_append(&modules, json_string(module_path(view, verdict, i)));
    return json_pack("{s:s, s:s, s:o, s:b}", "name", function_name(view, verdict), "module",
                     module_path(view, verdict, 0), "modules", modules, "inlined",
                     is_inlined(view, verdict));
}

static json_t *verdicts_to_json(const DiffView *view, const VerdictList *all)
{
    AUTO_VEC VerdictList shown = {0};
    json_t *array = choose(view, all, &shown) == 0 ? json_array() : NULL;
    VEC_FOREACH (verdict, &shown) {
        json_t *object = all == &view->verdicts->paths ? path_to_json(view, verdict->subject)
                                                       : function_to_json(view, verdict);
        output_json_set(&object, "own", change_to_json(view, &verdict->own));
        output_json_set(&object, "cumulative", change_to_json(view, &verdict->cumulative));
        output_json_append(&array, object);
    }
    return array;
}

int diff_print_json(const DiffView *view)
{
    const Gate *gate = &view->gate;
    json_t *object =
        json_pack("{s:s, s:s, s:s, s:b}", "event", view->event, "unit",
                  view->of_time ? "cpu_seconds" : "events", "per", exposure_name(view->per),
                  "scatter_known", view->verdicts->model.scatter_bound > 0);
    output_json_set(&object, "before", coverage_to_json(&view->coverages[BEFORE]));
    output_json_set(&object, "after", coverage_to_json(&view->coverages[AFTER]));
    output_json_set(&object, "total", change_to_json(view, &view->verdicts->total));
    output_json_set(&object, "functions", verdicts_to_json(view, &view->verdicts->functions));
    output_json_set(&object, "paths", verdicts_to_json(view, &view->verdicts->paths));
    if (gate->active)
        output_json_set(&object, "gate",
                        json_pack("{s:b, s:f, s:f, s:s?}", "failed", gate->failed, "limit_percent",
                                  gate->limit_percent, "rise_percent", gate->rise_percent,
                                  "function", gate->culprit));
    return output_json(object);
}
