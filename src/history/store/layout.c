#include "history/store/layout.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "common/base/disk.h"

#define DAY_FORMAT "%Y-%m-%d.db"
#define PLAIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"
#define NAMELESS_HOST "%"

/* SQLite takes paths of 512 bytes. The rest is for a file's name, and a usual host's. */
enum { FOLDER_MAX_BYTES = 400 };

void append_percent_encoded(Buffer *out, const char *text)
{
    for (const char *letter = text; *letter; letter++) {
        if (strchr(PLAIN_LETTERS, *letter) && (*letter != '.' || letter != text))
            buffer_append_byte(out, (uint8_t)*letter);
        else
            buffer_printf(out, "%%%02X", (uint8_t)*letter);
    }
}

static void append_host_folder(Buffer *out, const char *host)
{
    if (host[0])
        append_percent_encoded(out, host);
    else
        buffer_append_text(out, NAMELESS_HOST);
}

/* Takes only what append_host_folder() gives. */
static bool parse_host_folder(const char *text, char host[static HOST_NAME_MAX_BYTES + 1])
{
    size_t size = 0;
    for (const char *next = text; *next && size < HOST_NAME_MAX_BYTES; next++) {
        if (*next != '%') {
            host[size++] = *next;
        } else if (isxdigit((uint8_t)next[1]) && isxdigit((uint8_t)next[2])) {
            host[size++] = (char)strtoul((char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 2;
        }
    }
    host[size] = '\0';

    CLEANUP(buffer_deinit) Buffer again = {0};
    append_host_folder(&again, host);
    return text_equal(buffer_text(&again), text);
}

typedef struct DayText {
    char text[32];
} DayText;

static DayText format_day(uint64_t day)
{
    DayText out = {""};
    struct tm parts = {0};
    gmtime_r(&(time_t){(time_t)(day * (NS_PER_DAY / NS_PER_S))}, &parts);
    strftime(out.text, sizeof(out.text), DAY_FORMAT, &parts);
    return out;
}

static bool parse_file_name(const char *text, HistoryFile *file)
{
    struct tm parts = {0};
    if (!strptime(text, DAY_FORMAT, &parts) || parts.tm_year < 70)
        return false;
    file->name.day = (uint64_t)timegm(&parts) / (NS_PER_DAY / NS_PER_S);
    const char *suffix = text_after(text, format_day(file->name.day).text);
    if (!suffix || file->name.day > INT64_MAX / NS_PER_DAY)
        return false;
    snprintf(file->suffix, sizeof(file->suffix), "%s", suffix);
    return true;
}

int layout_check_folder(const char *folder, Error *error)
{
    if (strlen(folder) > FOLDER_MAX_BYTES)
        return ERROR(error, -ENAMETOOLONG, "the path of a history has at most %d bytes: %s",
                     FOLDER_MAX_BYTES, folder);
    return 0;
}

int stretch_name_of(const char *host, uint64_t time_ns, StretchName *out, Error *error)
{
    CLEANUP(buffer_deinit) Buffer encoded = {0};
    append_host_folder(&encoded, host);
    TRY(buffer_status(&encoded));
    if (encoded.size > NAME_MAX)
        return ERROR(error, -ENAMETOOLONG, "the host's name is too long for a folder: %s", host);
    *out = (StretchName){.day = time_ns / NS_PER_DAY};
    snprintf(out->host, sizeof(out->host), "%s", host);
    return 0;
}

int stretch_name_compare(const StretchName *a, const StretchName *b)
{
    return strcmp(a->host, b->host) ?: COMPARE(a->day, b->day);
}

/* Short of memory it is empty, and so names no file. */
Path layout_host_path(const char *folder, const char *host)
{
    CLEANUP(buffer_deinit) Buffer name = {0};
    append_host_folder(&name, host);
    Path path;
    snprintf(path.text, sizeof(path.text), "%s/%s", folder, buffer_text(&name));
    if (name.failed)
        path.text[0] = '\0';
    return path;
}

Path layout_path(const char *folder, const StretchName *name, const char *suffix)
{
    Path path = layout_host_path(folder, name->host);
    size_t used = strlen(path.text);
    if (used > 0)
        snprintf(path.text + used, sizeof(path.text) - used, "/%s%s", format_day(name->day).text,
                 suffix);
    return path;
}

Path layout_damaged_path(const char *folder, const StretchName *name, unsigned number)
{
    char numbered[32];
    snprintf(numbered, sizeof(numbered), SUFFIX_DAMAGED "-%u", number);
    return layout_path(folder, name, number > 0 ? numbered : SUFFIX_DAMAGED);
}

Path path_with_suffix(const char *path, const char *suffix)
{
    Path out;
    snprintf(out.text, sizeof(out.text), "%s%s", path, suffix);
    return out;
}

static int list_folder(const char *path, TextList *names, Error *error)
{
    AUTO_CLOSE int fd = SYS(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    int r = fd < 0 ? fd : disk_list(fd, names);
    return r < 0 ? ERROR(error, r, "cannot read %s: %m", path) : 0;
}

static int list_host(const char *folder, HistoryFile *file, HistoryFileList *files)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    int r = list_folder(layout_host_path(folder, file->name.host).text, &names, NULL);
    if (r == -ENOTDIR || r == -ENOENT)
        return 0;
    if (r < 0) {
        file->failure = r;
        return r == -ENOMEM ? r : VEC_PUSH(files, *file);
    }
    VEC_FOREACH (name, &names)
        if (parse_file_name(*name, file))
            TRY(VEC_PUSH(files, *file));
    return 0;
}

static int compare_files(const void *left, const void *right)
{
    const HistoryFile *a = left, *b = right;
    return stretch_name_compare(&a->name, &b->name) ?: strcmp(a->suffix, b->suffix);
}

int layout_list(const char *folder, bool (*wants_host)(void *context, const char *host),
                void *context, HistoryFileList *files, Error *error)
{
    CLEANUP(text_list_deinit) TextList names = {0};
    TRY(list_folder(folder, &names, error));
    VEC_FOREACH (name, &names) {
        HistoryFile file = {0};
        if (parse_host_folder(*name, file.name.host) &&
            (!wants_host || wants_host(context, file.name.host)))
            TRY(list_host(folder, &file, files));
    }
    VEC_SORT(files, compare_files);
    return 0;
}

int layout_mark_if_long(const char *folder, const StretchName *name, uint64_t end_ns, Error *error)
{
    Path mark = layout_path(folder, name, SUFFIX_LONG);
    if (end_ns <= stretch_usual_end_ns(name) || access(mark.text, F_OK) == 0)
        return 0;
    AUTO_CLOSE int fd = SYS(open(mark.text, O_WRONLY | O_CREAT | O_CLOEXEC, 0644));
    int r = fd < 0 ? fd : disk_sync_parent(mark.text);
    return r < 0 ? ERROR(error, r, "cannot write %s: %m", mark.text) : 0;
}
