#include "cli/output/advice.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "cli/output/package-cache.h"
#include "common/base/text.h"
#include "common/profile/catalog.h"
#include "common/settings/syntax.h"

#define DEBUG_FOLDER "/usr/lib/debug"

void advice_deinit(Advice *advice)
{
    buffer_deinit(&advice->text);
    buffer_deinit(&advice->command);
}

void advice_append_perfsnap(Buffer *out, const char *words)
{
    const char *path = protocol_socket_path();
    buffer_append_text(out, "perfsnap ");
    if (!text_equal(path, PROTOCOL_DEFAULT_SOCKET)) {
        CLEANUP(buffer_deinit) Buffer clean = {0};
        text_append_clean(&clean, path, strlen(path));
        out->failed |= clean.failed;
        buffer_append_text(out, "--socket ");
        text_append_quoted(out, buffer_text(&clean));
        buffer_append_byte(out, ' ');
    }
    buffer_append_text(out, words);
}

/* Settings */

static bool is_given_as_flag(const Words *status, const char *key)
{
    const char *keys = words_text(status, "flags");
    for (const char *at = keys; (at = strstr(at, key)); at++)
        if ((at == keys || at[-1] == ',') && at[strlen(key)] == ',')
            return true;
    return false;
}

void advice_change_setting(const Words *status, const char *key, const char *value, Advice *out)
{
    const char *config = words_value(status, "config") ?: DEFAULT_CONFIG;
    if (is_given_as_flag(status, key)) {
        buffer_printf(&out->text,
                      "; a flag of perfsnapd sets %s= and wins over the files, so start it again "
                      "with %s for that flag",
                      key, value);
        return;
    }
    if (config[0] != '/' || config[text_clean_length(config, strlen(config))] != '\0') {
        buffer_printf(&out->text, "; put %s=%s in the daemon's --config file, and reload", key,
                      value);
        return;
    }

    Buffer *command = &out->command;
    buffer_append_text(command, "mkdir -p ");
    text_append_quoted(command, config);
    buffer_printf(command, ".d && printf '[Daemon]\\n%s=\\n%s=%s\\n' >", key, key, value);
    text_append_quoted(command, config);
    buffer_printf(command, ".d/zz-%s.conf && ", key);
    advice_append_perfsnap(command, "reload");
    out->mends = true;
}

void advice_raise_memory_cap(const Words *status, Advice *out)
{
    uint64_t bytes = MAX(2 * words_number_or_zero(status, "memory_max_bytes"), 512 * MIB);
    char value[32];
    snprintf(value, sizeof(value), "%" PRIu64 "M", bytes / MIB);
    advice_change_setting(status, "MemoryMax", value, out);
}

/* Names */

static const struct {
    const char *module;
    const char *advice;
} fixed_advice[] = {
    {MODULE_VDSO, "nothing to install: the kernel strips the vdso's inner functions"},
    {NAME_UNKNOWN, "nothing to install: no mapping was known at these addresses"},
    {NAME_NO_STACK, "nothing to install: the time is known, but not where it was spent"},
    {NAME_OVERFLOW, "raise the daemon's MemoryMax="},
};

#define WHERE_NOT_READ                                                                             \
    "it needs no flag, unless \"perfsnap status\" says that it is not read; then "

static bool is_of_language(const char *module)
{
    for (Language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        if (text_equal(module, language_module(language)))
            return true;
    return false;
}

static const char *jit_advice(const char *program)
{
    if (text_equal(program, "node") || text_equal(program, "nodejs"))
        return WHERE_NOT_READ
            "start it again as node --perf-basic-prof, which writes /tmp/perf-PID.map";
    if (text_equal(program, "java"))
        return WHERE_NOT_READ
            "run jcmd PID Compiler.perfmap, which writes /tmp/perf-PID.map, and repeat that to "
            "cover newer code; or for a short run, start it with -XX:+UnlockDiagnosticVMOptions "
            "-XX:+DumpPerfMapAtExit";
    if (text_equal(program, "postgres"))
        return "set jit_profiling_support=on, with which new sessions write a jitdump file";
    if (text_equal(program, "dotnet"))
        return "start it again with DOTNET_PerfMapEnabled=1, which writes /tmp/perf-PID.map";
    if (text_after(program, "php"))
        return WHERE_NOT_READ
            "set opcache.jit_debug=0x10 and start it again, which writes /tmp/perf-PID.map";
    return "Java, node and PHP need no flag, unless \"perfsnap status\" says that one is not read, "
           "but one that Runtimes= leaves out, or that ends before it is read, has no names; "
           "have any other runtime write /tmp/perf-PID.map";
}

/* This works for any build, whatever lies at its path by now. */
static void advise_debug_file(const char *build_id, Advice *out)
{
    buffer_printf(&out->text,
                  "put its debug file (build ID %s) in a DebugDirectory=, or name a snapshot with "
                  "perfsnap symbolize --debug-dir DIR -o FILE FILE",
                  build_id);
    buffer_printf(&out->command,
                  "install -D -m 644 \"${DEBUG_FILE:?set it to the debug file, or the unstripped "
                  "build}\" " DEBUG_FOLDER "/.build-id/%.2s/%s.debug",
                  build_id, build_id + 2);
    out->mends = true;
}

/* Without the version, apt would take the newest, and upgrade the program to another build. */
static void advise_package(const DebugPackage *package, Advice *out)
{
    buffer_printf(&out->text, "install %s=%s", package->name, package->version);
    char word[sizeof(package->name) + sizeof(package->version)];
    snprintf(word, sizeof(word), "%s=%s", package->name, package->version);
    buffer_append_text(&out->command, "apt-get install ");
    text_append_quoted(&out->command, word);
    out->mends = package->state == DEBUG_PACKAGE_AVAILABLE;
}

static void advise_for_build(const char *path, const char *build_id, Advice *out)
{
    char installed[PATH_MAX];
    snprintf(installed, sizeof(installed), DEBUG_FOLDER "/.build-id/%.2s/%s.debug", build_id,
             build_id + 2);
    if (access(installed, F_OK) == 0) {
        buffer_append_text(&out->text,
                           "its debug file is installed, and the daemon uses a new one within 15 "
                           "minutes; name earlier snapshots with perfsnap symbolize "
                           "--debug-dir " DEBUG_FOLDER " -o FILE FILE");
        return;
    }

    DebugPackage package = package_cache_find_debug(path, build_id);
    switch (package.state) {
    case DEBUG_PACKAGE_AVAILABLE:
        advise_package(&package, out);
        return;
    case DEBUG_PACKAGE_UNLISTED:
        buffer_append_text(&out->text, "apt's lists have no debug package for it: add the debug "
                                       "archive of its distribution, run apt-get update and ");
        advise_package(&package, out);
        return;
    case DEBUG_PACKAGE_OUTDATED:
        buffer_printf(&out->text,
                      "apt has %s only for other builds than the installed %s, and those name "
                      "nothing in this one; upgrade the program along with it and restart it, or ",
                      package.name, package.version);
        break;
    case DEBUG_PACKAGE_OTHER_BUILD:
        buffer_append_text(&out->text,
                           "this is not the build that is installed here, as it was replaced since "
                           "or ran in a container or on another machine; if it was replaced, "
                           "restart the program, or else ");
        break;
    case DEBUG_PACKAGE_NONE:
        break;
    }
    advise_debug_file(build_id, out);
}

static bool is_build_id(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return digits > 2 && text[digits] == '\0';
}

void advice_for_module(const UnnamedModule *module, Advice *out)
{
    for (size_t i = 0; i < ARRAY_LEN(fixed_advice); i++)
        if (text_equal(module->name, fixed_advice[i].module)) {
            buffer_append_text(&out->text, fixed_advice[i].advice);
            return;
        }

    /* A build ID is read with the names, and the kernel's only after kallsyms. */
    bool has_build_id = is_build_id(module->build_id);
    if (text_equal(module->name, MODULE_JIT))
        buffer_append_text(&out->text, jit_advice(module->program));
    else if (is_of_language(module->name) && !module->is_under_way)
        buffer_append_text(&out->text,
                           "nothing to install: the code was freed, or its process had ended, "
                           "before its name could be read");
    else if (!has_build_id && module->is_under_way &&
             (module->name[0] == '/' || is_of_language(module->name) ||
              text_equal(module->name, MODULE_KERNEL)))
        buffer_append_text(&out->text,
                           "the newest samples get their names a few seconds later, so ask again; "
                           "\"perfsnap doctor\" explains those that stay without");
    else if (!has_build_id && module->was_read)
        buffer_append_text(&out->text,
                           "nothing to install: it was read for other samples but not in time for "
                           "these, as when the daemon is killed or falls behind");
    else if (!has_build_id && text_equal(module->name, MODULE_KERNEL))
        buffer_append_text(&out->text,
                           "unless the daemon was killed before it had read the kernel's names, "
                           "give it CAP_SYSLOG and keep kernel.kptr_restrict below 2");
    else if (module->name[0] != '/')
        buffer_append_text(&out->text, "nothing to install: this code has no file");
    else if (!has_build_id)
        buffer_append_text(
            &out->text, "it has no build ID, or was not read in time: link it with its symbols "
                        "or with -Wl,--build-id, and keep it readable and unchanged while it runs");
    else
        advise_for_build(module->name, module->build_id, out);
}
