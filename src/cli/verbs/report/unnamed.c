#include "cli/verbs/report/unnamed.h"

#include "cli/output/advice.h"
#include "cli/output/coverage.h"

/* A module that could not be read has no build ID, so a namesake that has one was read. */
static bool was_read(const Ranking *ranking, const CodeModule *module)
{
    if (text_equal(ranking_text(ranking, module->path), MODULE_KERNEL))
        return ranking->has_kernel_names;
    VEC_FOREACH (other, &ranking->code.modules)
        if (other->path == module->path && other->build_id != 0)
            return true;
    return false;
}

static void advise(const Ranking *ranking, const CodeModule *module, bool under_way, Buffer *out)
{
    if (lacks_is_foreign(ranking->lacks)) {
        buffer_append_text(out, text_equal(ranking_text(ranking, module->path), NAME_NO_STACK)
                                    ? "the program that wrote the profile gave no frames for this"
                                    : "the program that wrote the profile did not name this code");
        return;
    }
    UnnamedModule unnamed = {.name = ranking_text(ranking, module->path),
                             .build_id = ranking_text(ranking, module->build_id),
                             .program = "",
                             .was_read = was_read(ranking, module),
                             .is_under_way = under_way};
    CLEANUP(advice_deinit) Advice advice = {0};
    advice_for_module(&unnamed, &advice);
    buffer_append_text(out, buffer_text(&advice.text));
    out->failed |= advice.text.failed;
}

void unnamed_describe(const Ranking *ranking, bool under_way, Buffer *out)
{
    UnnamedModules unnamed = ranking_unnamed_modules(ranking);
    buffer_append_text(out, unnamed.count > 0 ? "\nWithout names:\n" : "");
    for (size_t i = 0; i < unnamed.count; i++) {
        const CodeModule *module = &ranking->code.modules.items[unnamed.modules[i]];
        buffer_printf(out, "%5.1f%% in %s: ",
                      ranking_share(ranking, ranking->unnamed.items[unnamed.modules[i]].weight),
                      ranking_text(ranking, module->path));
        advise(ranking, module, under_way, out);
        buffer_append_byte(out, '\n');
    }
}

json_t *unnamed_to_json(const Ranking *ranking, bool under_way)
{
    UnnamedModules unnamed = ranking_unnamed_modules(ranking);
    json_t *array = json_array();
    for (size_t i = 0; i < unnamed.count; i++) {
        const CodeModule *module = &ranking->code.modules.items[unnamed.modules[i]];
        Count count = ranking->unnamed.items[unnamed.modules[i]];
        CLEANUP(buffer_deinit) Buffer advice = {0};
        advise(ranking, module, under_way, &advice);
        output_json_append(
            &array, json_pack("{s:s, s:o, s:f, s:o}", "module", ranking_text(ranking, module->path),
                              "samples", samples_to_json(ranking->lacks, count.samples), "percent",
                              ranking_share(ranking, count.weight), "advice",
                              advice.failed ? NULL : output_json_text(buffer_text(&advice))));
    }
    return array;
}
