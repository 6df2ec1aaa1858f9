#include "common/profile/scripts.h"

#include "common/base/text.h"

Languages catalog_languages(const Catalog *catalog)
{
    Languages languages = 0;
    VEC_FOREACH (module, &catalog->modules)
        if (module->language != LANGUAGE_NONE)
            languages |= 1U << module->language;
    return languages;
}

bool stack_has_script(const Profile *profile, const Stack *stack)
{
    for (uint32_t i = 0; i < stack->depth; i++)
        if (location_is_of_script(&profile->catalog, profile_frames(profile, stack)[i]))
            return true;
    return false;
}

/* Thinning keeps the first frame that is shown, so all that it took out before that was hidden. */
uint32_t stack_first_shown(const Profile *profile, const Stack *stack)
{
    const Catalog *catalog = &profile->catalog;
    const uint32_t *frames = profile_frames(profile, stack);
    if (!location_is_of_runtime(catalog, frames[0]) || !stack_has_script(profile, stack))
        return 0;
    uint32_t i = 1;
    while (location_is_of_runtime(catalog, frames[i]) || location_is_thinned(catalog, frames[i]))
        i++;
    return i;
}

bool path_is_of_python_library(const char *path)
{
    const char *rest = strstr(path, "/lib/python3.") ?: strstr(path, "/lib64/python3.");
    return rest ? !strstr(rest, "-packages/") : text_after(path, "<frozen ") != NULL;
}

bool script_frame_is_of_library(const Catalog *catalog, const Frame *frame)
{
    const char *name = catalog_text(catalog, frame->name);
    const char *file = catalog_text(catalog, frame->file);
    switch (catalog->modules.items[frame->module].language) {
    case LANGUAGE_PYTHON:
        return !*file || path_is_of_python_library(file);
    case LANGUAGE_JAVA:
        return text_after(name, "java.") || text_after(name, "javax.") ||
               text_after(name, "jdk.") || text_after(name, "sun.") ||
               text_equal(name, NAME_UNKNOWN);
    case LANGUAGE_NODE:
        return !*file || text_after(file, "node:");
    default:
        return !*file;
    }
}
