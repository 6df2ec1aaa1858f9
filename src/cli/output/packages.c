#include "cli/output/packages.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>

#include "cli/output/command.h"
#include "common/base/hash.h"
#include "common/base/io.h"
#include "common/base/text.h"
#include "symbolizer/elf/elf-file.h"

#define DPKG_STATUS "/var/lib/dpkg/status"
#define DPKG_LISTS "/var/lib/dpkg/info"
#define APT_LISTS "/var/lib/apt/lists/*_Packages*"
/* Several times the longest in Debian. A longer list is skipped. */
#define LIST_MAX_BYTES (16 * MIB)
#define APT_LIST_MAX_BYTES (256 * MIB)

typedef struct Installed {
    char name[PACKAGE_TEXT_BYTES], version[PACKAGE_TEXT_BYTES], source[PACKAGE_TEXT_BYTES];
} Installed;

/* With a merged /usr, a package may list a file under either of its two paths. */
static bool list_has(const Buffer *list, const char *path)
{
    const char *short_path = text_after(path, "/usr/") ? path + strlen("/usr") : path;
    const char *text = buffer_text(list);
    for (const char *at = text; (at = strstr(at, short_path)); at++) {
        const char *before = memrchr(text, '\n', (size_t)(at - text));
        const char *line = before ? before + 1 : text;
        if (at[strlen(short_path)] == '\n' && (at == line || at == text_after(line, "/usr")))
            return true;
    }
    return false;
}

/* `package` may have an architecture after a colon. */
static bool describe_installed(const char *package, Installed *out)
{
    const char *const words[] = {
        "dpkg-query", "--show", "--showformat=${Package} ${Version} ${source:Package}\n",
        "--",         package,  NULL};
    CLEANUP(buffer_deinit) Buffer answer = {0};
    return command_read_output(words, KIB, &answer) == 0 &&
           sscanf(buffer_text(&answer), "%127s %127s %127s", out->name, out->version,
                  out->source) == 3;
}

/* Returns 1, or 0 for a file of no package, or -EIO if dpkg does not describe its package. */
static int find_installed(const char *path, Installed *out)
{
    CLEANUP(closedirp) DIR *folder = opendir(DPKG_LISTS);
    CLEANUP(buffer_deinit) Buffer list = {0};
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *name = entry->d_name;
        buffer_truncate(&list, 0);
        if (text_ends_with(name, ".list") &&
            io_read_file(dirfd(folder), name, LIST_MAX_BYTES, &list) == 0 &&
            list_has(&list, path)) {
            AUTO_FREE char *package = strndup(name, strlen(name) - strlen(".list"));
            return package && describe_installed(package, out) ? 1 : -EIO;
        }
    }
    return 0;
}

/* Only for a file of a package: any other is a user's, and is parsed only in the sandbox. */
static bool is_other_build(const char *path, const char *build_id)
{
    struct stat status;
    if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return true;
    CLEANUP(elf_file_close) ElfFile file = {0};
    int r = elf_file_open(&file, SYS(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
    return r < 0 ? r == -ENOEXEC : !text_equal(elf_file_build_id(&file).text, build_id);
}

/* Copies the first word of a stanza's field, which may be missing. `key` is as "\nVersion: ". */
static void read_field(const char *stanza, const char *key, char out[PACKAGE_TEXT_BYTES])
{
    const char *at = strstr(stanza, key);
    const char *value = at ? at + strlen(key) : "";
    snprintf(out, PACKAGE_TEXT_BYTES, "%.*s", (int)strcspn(value, " \n"), value);
}

static bool is_named_after(const char *debug_package, const char *name)
{
    const char *suffix = text_after(debug_package, name);
    return suffix && (text_equal(suffix, "-dbg") || text_equal(suffix, "-dbgsym"));
}

static void consider(const char *stanza, const char *name, const Installed *installed,
                     const char *build_id, DebugPackage *best)
{
    char version[PACKAGE_TEXT_BYTES];
    read_field(stanza, "\nVersion: ", version);
    const char *build_ids = strstr(stanza, "\nBuild-Ids: ");
    bool holds_build = build_ids && strstr(build_ids, build_id);
    bool is_customary =
        is_named_after(name, installed->name) || is_named_after(name, installed->source);
    if (!holds_build && !is_customary)
        return;

    /* A few debug packages do not list their build IDs. */
    if (text_equal(version, installed->version))
        best->state = holds_build || !build_ids ? DEBUG_PACKAGE_AVAILABLE : DEBUG_PACKAGE_NONE;
    else if (best->state == DEBUG_PACKAGE_UNLISTED)
        best->state = DEBUG_PACKAGE_OUTDATED;
    else
        return;
    snprintf(best->name, sizeof(best->name), "%s", name);
}

/* Not strstr(), which under AddressSanitizer reads all the rest of the list at each call. */
static char *find_empty_line(char *text)
{
    while ((text = strchr(text, '\n')) && text[1] != '\n')
        text++;
    return text;
}

/* apt-cache takes over a second where apt keeps no cache, so apt only unpacks the list. */
static int search_list(const char *path, const Installed *installed, const char *build_id,
                       DebugPackage *best)
{
    const char *const words[] = {"/usr/lib/apt/apt-helper", "cat-file", path, NULL};
    CLEANUP(buffer_deinit) Buffer list = {0};
    TRY(command_read_output(words, APT_LIST_MAX_BYTES, &list));
    for (char *stanza = list.size > 0 ? list.data : NULL;
         stanza && best->state != DEBUG_PACKAGE_AVAILABLE;) {
        char *end = find_empty_line(stanza);
        if (end)
            *end = '\0';
        char name[PACKAGE_TEXT_BYTES];
        read_field(stanza, "Package: ", name);
        if (strstr(name, "-dbg"))
            consider(stanza, name, installed, build_id, best);
        stanza = end ? end + 2 : NULL;
    }
    return 0;
}

int packages_find_debug(const char *path, const char *build_id, DebugPackage *best)
{
    *best = (DebugPackage){DEBUG_PACKAGE_NONE, "", ""};
    Installed installed;
    if (!TRY(find_installed(path, &installed)))
        return 0;
    if (is_other_build(path, build_id)) {
        best->state = DEBUG_PACKAGE_OTHER_BUILD;
        return 0;
    }

    best->state = DEBUG_PACKAGE_UNLISTED;
    snprintf(best->name, sizeof(best->name), "%.120s-dbgsym", installed.name);
    snprintf(best->version, sizeof(best->version), "%s", installed.version);
    CLEANUP(globfree) glob_t lists = {0};
    glob(APT_LISTS, 0, NULL, &lists);
    int r = 0;
    for (size_t i = 0; i < lists.gl_pathc && best->state != DEBUG_PACKAGE_AVAILABLE; i++)
        r = search_list(lists.gl_pathv[i], &installed, build_id, best) ?: r;
    return r;
}

/* Adds a file's path to a hash, and what changes with its content. */
static uint64_t hash_file(uint64_t hash, const char *path)
{
    struct stat status;
    hash = stable_hash_pair(hash, stable_hash_bytes(path, strlen(path)));
    if (stat(path, &status) < 0)
        return hash;
    const uint64_t identity[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                 (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec};
    return stable_hash_pair(hash, stable_hash_bytes(identity, sizeof(identity)));
}

uint64_t packages_search_key(const char *path, const char *build_id)
{
    CLEANUP(globfree) glob_t lists = {0};
    glob(APT_LISTS, 0, NULL, &lists);
    uint64_t key = hash_file(stable_hash_bytes(build_id, strlen(build_id)), path);
    key = hash_file(hash_file(key, DPKG_STATUS), DPKG_LISTS);
    for (size_t i = 0; i < lists.gl_pathc; i++)
        key = hash_file(key, lists.gl_pathv[i]);
    return key;
}
