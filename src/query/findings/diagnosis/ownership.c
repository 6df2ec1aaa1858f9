#include "query/findings/diagnosis/ownership.h"

#include "common/base/text.h"
#include "common/profile/own-frame.h"

static bool holds_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool is_of_library(const char *name, const char *file, const Module *module,
                          const char *module_path)
{
    // clang-format off
    static const char *const folders[] = {
        "/site-packages/", "/dist-packages/", "/node_modules/", "/vendor/", "/third_party/",
        "/pkg/mod/", "/.cargo/", "/rustc/", "/usr/include/", "/usr/share/php/",
        "/usr/lib/go", "/usr/share/go", "/usr/local/go/", NULL,
    };
    static const char *const java_packages[] = {
        "org.apache.", "org.springframework.", "org.eclipse.", "org.hibernate.", "org.slf4j.",
        "com.google.", "com.fasterxml.", "com.sun.", "io.netty.", "io.grpc.", "ch.qos.",
        "jakarta.", "kotlin.", "kotlinx.", "scala.", "clojure.", NULL,
    };
    static const char *const system_folders[] = {"/usr/lib", "/lib", "/usr/local/lib", NULL};
    // clang-format on
    return holds_any(file, folders) ||
           (module->language == LANGUAGE_JAVA && text_starts_with_any(name, java_packages)) ||
           (strstr(module_path, ".so") && text_starts_with_any(module_path, system_folders));
}

Ownership frame_ownership(const Catalog *catalog, const Frame *frame, bool under_script)
{
    /* These are parts of the function that holds them, which is the one to name. */
    static const char *const fragments[] = {"<genexpr>", "<listcomp>", "<setcomp>", "<dictcomp>",
                                            NULL};
    /* Every stack starts with these, so they say nothing. */
    static const char *const entry_points[] = {"__libc_start_", "start_thread",   "clone3",
                                               "__clone",       "runtime.goexit", NULL};
    const char *name = catalog_text(catalog, frame->name);
    const Module *module = &catalog->modules.items[frame->module];
    if (!*name || *name == '[' || text_equal(name, "_start") || holds_any(name, fragments) ||
        text_starts_with_any(name, entry_points) ||
        (!frame->inlined && !catalog->symbols.items[frame->symbol].resolved))
        return OWNED_BY_NOBODY;
    if (!frame_is_of_program(catalog, frame) || module->runtime != LANGUAGE_NONE)
        return OWNED_BY_SYSTEM;
    bool serves_script = under_script && module->language == LANGUAGE_NONE;
    return serves_script || is_of_library(name, catalog_text(catalog, frame->file), module,
                                          catalog_text(catalog, module->name))
               ? OWNED_BY_LIBRARY
               : OWNED_BY_APPLICATION;
}
