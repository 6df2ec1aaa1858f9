#include "cli/verbs/report/unnamed.h"

#include "cli/output/advice.h"
#include "cli/output/json.h"
#include "query/analysis/ranking-rows.h"

enum { MODULES_SHOWN = 3 }; /* advice for each searches the package lists */

#define LEAST_PERCENT 0.1

typedef struct Worst {
    uint32_t modules[MODULES_SHOWN + 1];
    size_t count;
} Worst;

static Worst find_worst(const Ranking *ranking)
{
    const Count *counts = ranking->unnamed.items;
    Worst worst = {0};
    for (uint32_t module = 0; module < ranking->unnamed.count; module++) {
        if (ranking_share(ranking, counts[module].weight) < LEAST_PERCENT)
            continue;
        size_t i = worst.count;
        for (; i > 0 && counts[worst.modules[i - 1]].weight < counts[module].weight; i--)
            worst.modules[i] = worst.modules[i - 1];
        worst.modules[i] = module;
        worst.count += worst.count < MODULES_SHOWN;
    }
    return worst;
}

static void advise(const Ranking *ranking, const CodeModule *module, Buffer *out)
{
    advice_for_module(ranking_text(ranking, module->path), ranking_text(ranking, module->build_id),
                      out);
}

void unnamed_describe(const Ranking *ranking, Buffer *out)
{
    Worst worst = find_worst(ranking);
    buffer_append_text(out, worst.count > 0 ? "\nWithout names:\n" : "");
    for (size_t i = 0; i < worst.count; i++) {
        const CodeModule *module = &ranking->code.modules.items[worst.modules[i]];
        buffer_printf(out, "%5.1f%% in %s: ",
                      ranking_share(ranking, ranking->unnamed.items[worst.modules[i]].weight),
                      ranking_text(ranking, module->path));
        advise(ranking, module, out);
        buffer_append_byte(out, '\n');
    }
}

json_t *unnamed_to_json(const Ranking *ranking)
{
    Worst worst = find_worst(ranking);
    json_t *array = json_array();
    for (size_t i = 0; i < worst.count; i++) {
        const CodeModule *module = &ranking->code.modules.items[worst.modules[i]];
        Count count = ranking->unnamed.items[worst.modules[i]];
        CLEANUP(buffer_deinit) Buffer advice = {0};
        advise(ranking, module, &advice);
        output_json_append(
            &array, json_pack("{s:s, s:I, s:f, s:o}", "module", ranking_text(ranking, module->path),
                              "samples", (json_int_t)count.samples, "percent",
                              ranking_share(ranking, count.weight), "advice",
                              advice.failed ? NULL : output_json_text(buffer_text(&advice))));
    }
    return array;
}
