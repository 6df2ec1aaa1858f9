#include "common/profile/own-frame.h"

#include "common/base/text.h"
#include "common/profile/scripts.h"

/* The later it is, the more a frame says about why its thread waits. */
typedef enum Layer {
    LAYER_SCHEDULER,
    LAYER_KERNEL,
    LAYER_LIBRARY,
    LAYER_SCRIPT_LIBRARY,
    LAYER_PROGRAM,
} Layer;

static bool is_of_scheduler(const char *name)
{
    return strstr(name, "schedule") || strstr(name, "switch_to") || strstr(name, "task_switch") ||
           text_equal(name, "context_switch");
}

static bool is_of_library(const Catalog *catalog, const Frame *frame)
{
    // clang-format off
    static const char *const modules[] = {
        "libc.so", "libc-", "libc.musl", "ld-", "libpthread", "librt.so", "librt-", MODULE_VDSO,
        "libstdc++", "libc++", "libgcc_s", "libaio", "liburing", "libstd-",
        "libjvm.", "libjava.", "libjli.", "libnio.", "libnet.", "libuv.", NULL,
    };
    /* For what is inlined or linked statically: C and C++, Rust, Go, and Java. */
    static const char *const functions[] = {
        "__GI_", "__libc_", "__lll_", "__futex_", "__pthread_", "___pthread_", "pthread_", "_IO_",
        "__gthread_", "__gnu_cxx::", "std::", "void std::", "bool std::",
        "<std::", "<&std::", "core::",
        "runtime.", "runtime/", "syscall.", "internal/", "sync.", "os.", "net.", "time.",
        "golang.org/x/sys/",
        "java.", "jdk.", "sun.", NULL,
    };
    // clang-format on
    const char *module = catalog_text(catalog, catalog->modules.items[frame->module].name);
    return text_starts_with_any(basename(module), modules) || path_is_of_python_library(module) ||
           text_starts_with_any(catalog_text(catalog, frame->name), functions) ||
           (frame->inlined && text_after(catalog_text(catalog, frame->file), "/usr/include/"));
}

static Layer layer_of(const Catalog *catalog, const Frame *frame)
{
    if (text_equal(catalog_text(catalog, frame->name), NAME_THINNED))
        return LAYER_SCHEDULER; /* thinning never takes out a wait's own frame */
    if (location_is_of_script(catalog, frame->location))
        return script_frame_is_of_library(catalog, frame) ? LAYER_SCRIPT_LIBRARY : LAYER_PROGRAM;
    if (frame->kind != FRAME_KERNEL)
        return is_of_library(catalog, frame) ? LAYER_LIBRARY : LAYER_PROGRAM;
    return is_of_scheduler(catalog_text(catalog, frame->name)) ? LAYER_SCHEDULER : LAYER_KERNEL;
}

bool frame_is_of_program(const Catalog *catalog, const Frame *frame)
{
    return layer_of(catalog, frame) == LAYER_PROGRAM;
}

static OwnFrame find_own_frame(const Profile *profile, const Stack *stack, bool without_runtime)
{
    const Catalog *catalog = &profile->catalog;
    OwnFrame own = {without_runtime ? stack_first_shown(profile, stack) : 0, 0};
    Layer best = LAYER_SCHEDULER;
    for (uint32_t i = 0; i < stack->depth && best < LAYER_PROGRAM; i++) {
        uint32_t location = profile_frames(profile, stack)[i];
        if (without_runtime && location_is_of_runtime(catalog, location))
            continue;
        uint32_t levels = location_frame_count(&catalog->locations.items[location]);
        for (uint32_t level = 0; level < levels; level++) {
            Frame frame = location_frame(catalog, location, level);
            Layer layer = layer_of(catalog, &frame);
            if (layer > best) {
                best = layer;
                own = (OwnFrame){i, level};
            }
        }
    }
    return own;
}

OwnFrame own_frame_of_wait(const Profile *profile, const Stack *stack)
{
    return find_own_frame(profile, stack, false);
}

OwnFrame own_frame_shown(const Profile *profile, const Stack *stack, bool of_wait)
{
    return of_wait ? find_own_frame(profile, stack, stack_has_script(profile, stack))
                   : (OwnFrame){stack_first_shown(profile, stack), 0};
}
