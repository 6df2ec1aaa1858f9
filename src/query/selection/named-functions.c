#include "query/selection/named-functions.h"

#include "common/profile/scripts.h"

static void find_function(WantedFunction wanted, uint64_t bit, const Catalog *catalog,
                          NamedFunctions *named)
{
    for (uint32_t i = 0; i < catalog->locations.count; i++) {
        if (location_is_of_script(catalog, i) && location_has_function(catalog, i, wanted))
            named->of_script |= bit;
        else if (location_is_of_runtime(catalog, i) && location_has_function(catalog, i, wanted))
            named->of_runtime |= bit;
    }
}

void named_functions_find(const Selection *selection, const Catalog *catalog, NamedFunctions *named)
{
    const TextList *lists[] = {&selection->focus, &selection->ignore, &selection->functions};
    size_t position = 0;
    for (size_t i = 0; i < ARRAY_LEN(lists); i++) {
        VEC_FOREACH (text, lists[i]) {
            WantedFunction wanted = selection_wanted_function(selection, *text);
            find_function(function_prefer_exact(wanted, catalog), UINT64_C(1) << position++ % 64,
                          catalog, named);
        }
    }
}

static bool names_runtime_module(const Selection *selection, const Catalog *catalog)
{
    VEC_FOREACH (module, &catalog->modules)
        if (selection->modules.count > 0 && module->runtime != LANGUAGE_NONE &&
            match_module(selection, catalog, module))
            return true;
    return false;
}

bool selection_hides_runtime(const Selection *selection, const Catalog *catalog)
{
    if (!selection->without_runtime || catalog_languages(catalog) == 0)
        return false;
    NamedFunctions named = selection->named;
    named_functions_find(selection, catalog, &named);
    return !named_functions_imply_native(named) && !names_runtime_module(selection, catalog);
}
