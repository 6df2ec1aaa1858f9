#include "common/settings/syntax.h"

#include <ctype.h>
#include <fcntl.h>
#include <ini.h>
#include <limits.h>

#include "common/base/disk.h"
#include "common/base/io.h"

enum { LINE_MAX_BYTES = 2 * PATH_MAX };

#define FILE_MAX_BYTES MIB /* far above any file of settings; it is some other file */

typedef struct Parser {
    const char *next, *end;
    int line;
    const SyntaxVisitor *visitor;
    Error *error;
    int code; /* of the first failure, which ends the parse at `line` */
} Parser;

/* Moves past one line and its end, of any of the three kinds. Returns its length. */
static size_t skip_line(Parser *parser)
{
    const char *start = parser->next;
    while (parser->next < parser->end && *parser->next != '\n' && *parser->next != '\r')
        parser->next++;
    size_t length = (size_t)(parser->next - start);
    if (parser->next < parser->end && *parser->next++ == '\r' && parser->next < parser->end &&
        *parser->next == '\n')
        parser->next++;
    parser->line++;
    return length;
}

/* Copies a line without its indentation, which inih would take for more of the former value. */
static int copy_line(Parser *parser, char *out, size_t room)
{
    const char *line = parser->next;
    size_t length = skip_line(parser);
    if (memchr(line, '\0', length))
        return ERROR(parser->error, -EINVAL, "this is not UTF-8 text; save the file as UTF-8");
    if (length >= room)
        return ERROR(parser->error, -E2BIG, "a line holds at most %zu bytes", room - 1);

    char *to = out;
    for (size_t i = 0; i < length; i++) {
        bool no_break_space = length - i >= 2 && memcmp(line + i, "\xc2\xa0", 2) == 0;
        i += no_break_space;
        char byte = no_break_space ? ' ' : line[i];
        if (to > out || (byte != ' ' && byte != '\t'))
            *to++ = byte;
    }
    *to = '\0';
    return 0;
}

static char *read_line(char *out, int room, void *context)
{
    Parser *parser = context;
    if (parser->code < 0 || parser->next == parser->end)
        return NULL;
    parser->code = copy_line(parser, out, (size_t)room);
    return parser->code < 0 ? NULL : out;
}

static bool is_comment_or_end(const char *text)
{
    return strchr("#;", text[strspn(text, " \t")]) != NULL;
}

int syntax_unwrap_value(char *value, Error *error)
{
    if (value[0] == '"' || value[0] == '\'') {
        char *closing = strchr(value + 1, value[0]);
        if (!closing)
            return ERROR(error, -EINVAL, "the quote is not closed");
        if (!is_comment_or_end(closing + 1))
            return ERROR(error, -EINVAL, "text follows the closing quote; give one value a line");
        *closing = '\0';
        memmove(value, value + 1, (size_t)(closing - value));
        return 0;
    }
    char *end = value;
    while (!is_comment_or_end(end))
        end += strspn(end, " \t") + strcspn(end + strspn(end, " \t"), " \t");
    *end = '\0';
    return 0;
}

bool syntax_is_key(const char *typed, const char *name)
{
    for (;; typed++, name++) {
        typed += strspn(typed, "-_ ");
        name += strspn(name, "-");
        if (tolower((unsigned char)*typed) != tolower((unsigned char)*name))
            return false;
        if (*name == '\0')
            return true;
    }
}

static bool is_our_section(const char *section)
{
    section += strspn(section, " \t");
    size_t length = strlen("Daemon");
    return strncasecmp(section, "Daemon", length) == 0 && is_comment_or_end(section + length);
}

static int visit_line(Parser *parser, const char *section, const char *key, const char *value)
{
    if (section[0] != '\0' && !is_our_section(section))
        return ERROR(parser->error, -EINVAL, "%.64s= is in [%s]; the only section is [Daemon]", key,
                     section);
    return parser->visitor->visit(parser->visitor->context, key, value, parser->error);
}

static int on_value(void *context, const char *section, const char *key, const char *value)
{
    Parser *parser = context;
    parser->code = visit_line(parser, section, key, value);
    return true;
}

int syntax_parse(const char *name, const char *text, size_t size, const SyntaxVisitor *visitor,
                 Error *error)
{
#ifdef HAVE_INI_OPTIONS /* Debian's inih; any other has shorter lines, and no " ;" in quotes */
    ini_max_line = LINE_MAX_BYTES;
    ini_allow_inline_comments = false;
#endif
    Error cause = {0};
    Parser parser = {.next = text, .end = text + size, .visitor = visitor, .error = &cause};
    if (size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        parser.next += 3;

    int bad_line = ini_parse_stream(read_line, &parser, on_value, &parser);
    if (bad_line < 0)
        return ERROR(error, -ENOMEM, "%s: %m", name);
    if (bad_line > 0)
        return ERROR(error, -EINVAL, "%s:%d: this is neither Key=value, [Daemon] nor a # comment",
                     name, bad_line);
    if (parser.code < 0)
        return ERROR(error, parser.code, "%s:%d: %s", name, parser.line,
                     error_text(&cause, parser.code));
    return 0;
}

static int load_file(const char *path, const SyntaxVisitor *visitor, Error *error)
{
    CLEANUP(buffer_deinit) Buffer text = {0};
    int r = io_read_file(AT_FDCWD, path, FILE_MAX_BYTES, &text);
    if (r == -EFBIG)
        return ERROR(error, r, "%s: a file of settings holds at most 1 MB", path);
    if (r < 0)
        return ERROR(error, r, "cannot read %s: %m", path);
    return syntax_parse(path, buffer_text(&text), text.size, visitor, error);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static int load_drop_ins(const char *main_path, const SyntaxVisitor *visitor, Error *error)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_printf(&path, "%s.d", main_path);
    TRY(buffer_status(&path));
    AUTO_CLOSE int dir_fd = SYS(open(path.data, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (dir_fd == -ENOENT)
        return 0;

    CLEANUP(text_list_deinit) TextList names = {0};
    int r = dir_fd < 0 ? dir_fd : disk_list(dir_fd, &names);
    if (r < 0)
        return ERROR(error, r, "cannot read %s: %m", path.data);
    VEC_SORT(&names, compare_names);

    size_t folder_length = path.size;
    VEC_FOREACH (name, &names) {
        if ((*name)[0] == '.' || !text_ends_with(*name, ".conf"))
            continue;
        buffer_truncate(&path, folder_length);
        buffer_printf(&path, "/%s", *name);
        TRY(buffer_status(&path));
        TRY(load_file(path.data, visitor, error));
    }
    return 0;
}

int syntax_load(const char *path, const SyntaxVisitor *visitor, Error *error)
{
    if (path || access(DEFAULT_CONFIG, F_OK) == 0 || errno != ENOENT)
        TRY(load_file(path ? path : DEFAULT_CONFIG, visitor, error));
    return load_drop_ins(path ? path : DEFAULT_CONFIG, visitor, error);
}
