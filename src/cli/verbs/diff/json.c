/* What `diff` found, as JSON. */
#include "cli/output/coverage.h"
#include "cli/verbs/diff/view.h"

static json_t *change_to_json(const Diff *diff, const Change *change)
{
    bool is_judged = diff_knows_noise(diff);
    return json_pack("{s:f, s:f, s:f, s:o, s:o}", "before",
                     diff_in_units(diff, change->rates[BEFORE]), "after",
                     diff_in_units(diff, change->rates[AFTER]), "change",
                     diff_in_units(diff, change->difference), "noise",
                     is_judged ? json_real(diff_in_units(diff, change->noise)) : json_null(),
                     "real", is_judged ? json_boolean(change->real) : json_null());
}

static json_t *path_to_json(const Diff *diff, uint32_t path)
{
    AUTO_VEC U32Vec functions = {0};
    json_t *names = row_path_keys(diff, path, &functions) == 0 ? json_array() : NULL;
    json_t *files = json_array();
    VEC_FOREACH (function, &functions) {
        const CodeKey *key = diff_key(diff, *function);
        bool of_script = *code_index_script_file(&diff->comparison.code, key);
        output_json_append(&names, json_string(diff_text(diff, key->name)));
        output_json_append(&files, of_script ? json_string(basename(diff_text(diff, key->file)))
                                             : json_null());
    }
    return json_pack("{s:o, s:o}", "path", names, "scripts", files);
}

static json_t *function_to_json(const Diff *diff, const Verdict *verdict)
{
    GroupView groups = diff_groups(diff);
    if (diff_is_of_groups(diff))
        return group_to_json(&groups, verdict->index);
    bool has_modules = diff_knows_modules(diff);
    json_t *modules = json_array();
    for (size_t i = 0; has_modules && i < verdict->key_count; i++)
        output_json_append(&modules, json_string(row_module(diff, verdict, i)));
    json_t *object = json_pack("{s:s, s:s?, s:o, s:b}", "name", row_function(diff, verdict),
                               "module", has_modules ? row_module(diff, verdict, 0) : NULL,
                               "modules", modules, "inlined", row_is_inlined(diff, verdict));
    const CodeKey *key = row_key(diff, verdict, 0);
    Language language = code_index_language(&diff->comparison.code, key);
    if (language != LANGUAGE_NONE) {
        output_json_set(&object, "language", json_string(language_name(language)));
        output_json_set(&object, "file",
                        key->file ? json_string(diff_text(diff, key->file)) : json_null());
    }
    return object;
}

static json_t *verdicts_to_json(const DiffView *view, const VerdictList *all)
{
    const Diff *diff = view->diff;
    AUTO_VEC VerdictList shown = {0};
    json_t *array = rows_choose(view, all, &shown) == 0 ? json_array() : NULL;
    VEC_FOREACH (verdict, &shown) {
        json_t *object = all == &diff->verdicts.paths ? path_to_json(diff, verdict->index)
                                                      : function_to_json(diff, verdict);
        output_json_set(&object, "own", change_to_json(diff, &verdict->own));
        output_json_set(&object, "cumulative",
                        diff_knows_callers(diff) ? change_to_json(diff, &verdict->cumulative)
                                                 : json_null());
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

static json_t *gate_to_json(const Diff *diff)
{
    const Gate *gate = &diff->gate;
    CLEANUP(buffer_deinit) Buffer row = {0};
    if (diff->gate_row)
        diff_name_gate_row(diff, &row);
    if (row.failed)
        return NULL;
    // clang-format off
    return json_pack("{s:s, s:b, s:f, s:f, s:s?, s:f, s:o}",
        "verdict", gate_verdict_name(gate->verdict),
        "failed", gate->verdict == GATE_FAILED,
        "limit_percent", gate->limit_percent,
        "rise_percent", gate->rise_percent,
        "function", diff->gate_row ? buffer_text(&row) : NULL,
        "possible_rise_percent", gate->possible_percent,
        "runs_needed", gate->runs_needed ? json_integer((json_int_t)gate->runs_needed) : json_null());
    // clang-format on
}

int diff_print_json(const DiffView *view)
{
    const Diff *diff = view->diff;
    const char *seconds = diff_is_of_waiting(diff) ? "seconds" : "cpu_seconds";
    json_t *object =
        json_pack("{s:s, s:s, s:s, s:s, s:b}", "by", grouping_name(diff->request->by), "event",
                  diff->event.items[0], "unit", diff->of_time ? seconds : diff_unit(diff), "per",
                  exposure_name(diff->per), "scatter_known",
                  diff->verdicts.model.scatter_bound > 0 && diff_knows_noise(diff));
    output_json_set(&object, "before", coverage_to_json(&diff->coverages[BEFORE]));
    output_json_set(&object, "after", coverage_to_json(&diff->coverages[AFTER]));
    output_json_set(&object, "total", change_to_json(diff, &diff->verdicts.total));
    output_json_set(&object, "functions", verdicts_to_json(view, &diff->verdicts.functions));
    output_json_set(&object, "paths", verdicts_to_json(view, &diff->verdicts.paths));
    output_json_set(&object, "partial_runs", partial_runs_to_json(diff));
    if (diff->request->has_gate)
        output_json_set(&object, "gate", gate_to_json(diff));
    return output_json(object);
}
