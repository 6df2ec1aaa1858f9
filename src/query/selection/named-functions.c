#include "query/selection/named-functions.h"

#include "common/profile/function-name.h"
#include "common/profile/scripts.h"

static bool holds_function(const Catalog *catalog, uint32_t location, const char *wanted)
{
    for (uint32_t i = 0; i < location_frame_count(&catalog->locations.items[location]); i++) {
        Frame frame = location_frame(catalog, location, i);
        if (frame_is_called(catalog, &frame, wanted))
            return true;
    }
    return false;
}

NamedFunctions named_functions_find(const Selection *selection, const Catalog *catalog)
{
    NamedFunctions named = {0};
    VEC_FOREACH (function, &selection->functions) {
        for (uint32_t i = 0; i < catalog->locations.count; i++) {
            if (location_is_of_script(catalog, i))
                named.of_script |= holds_function(catalog, i, *function);
            else if (location_is_of_runtime(catalog, i))
                named.of_runtime |= holds_function(catalog, i, *function);
        }
    }
    return named;
}
