#include "cli/output/wrap.h"

#include "cli/output/width.h"
#include "common/base/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

enum {
    INDENT_MIN = 2,
    LABEL_MAX = 11,
    CONTINUATION = 2, /* the columns of ` \`, or of `'\` */
    WIDTH_MIN = 20,   /* a narrower terminal is left to break the lines itself */
};

typedef struct Wrapper {
    Buffer *out;
    size_t width, indent, column;
} Wrapper;

static size_t hanging_indent(const char *line, const char *end, size_t width)
{
    size_t label = strcspn(line, " \n");
    size_t indent = label > 0 && label < LABEL_MAX && line[label - 1] == ':' ? label + 1 : 0;
    size_t column = 0;
    for (const char *text = line; text < end && column <= width / 2; column += width_step(&text))
        if (text >= line + 2 && text_after(text - 2, "  ") && *text != ' ')
            indent = column;
    return MAX(MIN(indent, width / 2), INDENT_MIN);
}

static void put(Wrapper *wrapper, const char *text, const char *end)
{
    buffer_append(wrapper->out, text, (size_t)(end - text));
    wrapper->column += width_between(text, end);
}

static void break_line(Wrapper *wrapper, const char *mark, size_t indent)
{
    buffer_printf(wrapper->out, "%s\n%*s", mark, (int)indent, "");
    wrapper->column = indent;
}

/* Puts the spaces before a word or else a break, after which a long word hangs less. */
static void make_room(Wrapper *wrapper, const char *spaces, const char *word, size_t columns,
                      const char *mark)
{
    bool fits = wrapper->column + (size_t)(word - spaces) + columns <= wrapper->width;
    bool is_cut_anyway = INDENT_MIN + columns > wrapper->width &&
                         wrapper->column + (size_t)(word - spaces) <= wrapper->width / 2;
    if (fits || is_cut_anyway)
        put(wrapper, spaces, word);
    else if (wrapper->column > 0)
        break_line(wrapper, mark,
                   wrapper->indent + columns <= wrapper->width ? wrapper->indent : INDENT_MIN);
}

static void put_word(Wrapper *wrapper, const char *text, const char *end)
{
    for (const char *next = text; text < end; text = next) {
        if (wrapper->column + width_step(&next) > wrapper->width)
            break_line(wrapper, "", INDENT_MIN);
        put(wrapper, text, next);
    }
}

/* Steps over one character as a shell reads it, and keeps track of the quote that is open. */
static const char *step_in_command(const char *text, const char *end, char *quote)
{
    if (*text == '\\' && *quote != '\'' && text + 1 < end)
        text++;
    else if (*text == *quote)
        *quote = '\0';
    else if (!*quote && (*text == '\'' || *text == '"'))
        *quote = *text;
    width_step(&text);
    return text;
}

/* The first of `stops` that is not quoted and stands before a space, or else `end`. */
static const char *find_unquoted(const char *text, const char *end, const char *stops)
{
    char quote = '\0';
    while (text < end && (quote || !strchr(stops, *text) || (*text != ' ' && text[1] != ' ')))
        text = step_in_command(text, end, &quote);
    return text;
}

/* Within a word the next line has no indent, and single quotes are closed around the break. */
static void put_shell_word(Wrapper *wrapper, const char *text, const char *end)
{
    for (char quote = '\0'; text < end;) {
        bool in_single_quotes = quote == '\'';
        const char *next = step_in_command(text, end, &quote);
        if (wrapper->column + width_between(text, next) + CONTINUATION > wrapper->width) {
            break_line(wrapper, in_single_quotes ? "'\\" : "\\", 0);
            buffer_append_text(wrapper->out, in_single_quotes ? "'" : "");
            wrapper->column += in_single_quotes;
        }
        put(wrapper, text, next);
        text = next;
    }
}

/* The columns that a word needs. An option needs its value's too, if a line can hold both. */
static size_t columns_to_keep(const Wrapper *wrapper, const char *word, const char *end)
{
    const char *word_end = find_unquoted(word, end, " ");
    const char *value = word_end + strspn(word_end, " ");
    if (*word == '-' && value < end && *value != '-') {
        size_t both = width_between(word, find_unquoted(value, end, " ")) + CONTINUATION;
        if (INDENT_MIN + both <= wrapper->width)
            return both;
    }
    return width_between(word, word_end) + CONTINUATION;
}

static void put_command(Wrapper *wrapper, const char *text, const char *end)
{
    while (text < end) {
        const char *word = text + strspn(text, " ");
        const char *word_end = find_unquoted(word, end, " ");
        if (word > text)
            make_room(wrapper, text, word, columns_to_keep(wrapper, word, end), " \\");
        put_shell_word(wrapper, word, word_end);
        text = word_end;
    }
}

/* Where the command that starts at a word ends, or NULL if none starts there. */
static const char *find_command(const char *word, const char *end, bool starts_line)
{
    while (*word == '\033')
        width_step(&word);
    const char *verb = text_after(word, "perfsnap ");
    bool has_option = verb && text_after(verb + strspn(verb, LETTERS), " -");
    if (starts_line && (verb || text_after(word, "# ")))
        return end;
    if (!has_option && !text_after(word, "--since '"))
        return NULL;
    const char *stop = find_unquoted(word, end, ",;");
    return stop + (stop < end);
}

/* A word in quotes reaches to where they close, if a line can hold that. */
static const char *find_word_end(const Wrapper *wrapper, const char *word, const char *end)
{
    const char *closed = *word == '"' || *word == '\'' ? find_unquoted(word, end, " ") : NULL;
    if (closed && INDENT_MIN + width_between(word, closed) <= wrapper->width)
        return closed;
    return word + strcspn(word, " \n");
}

static void wrap_line(Wrapper *wrapper, const char *line, const char *end)
{
    for (const char *text = line, *word; (word = text + strspn(text, " ")) < end;) {
        const char *command_end = find_command(word, end, text == line);
        const char *word_end = command_end ?: find_word_end(wrapper, word, end);
        size_t columns = width_between(word, word_end);
        if (command_end && text == line && (size_t)(word - text) <= wrapper->width / 2) {
            wrapper->indent = MIN((size_t)(word - text) + INDENT_MIN, wrapper->width / 2);
            put(wrapper, text, word);
        } else {
            make_room(wrapper, text, word, columns, "");
        }
        if (command_end && wrapper->column + columns > wrapper->width)
            put_command(wrapper, word, word_end);
        else
            put_word(wrapper, word, word_end);
        text = word_end;
    }
}

void wrap_text(const char *text, size_t width, Buffer *out)
{
    while (*text) {
        const char *end = strchrnul(text, '\n');
        if (width < WIDTH_MIN || width_between(text, end) <= width)
            buffer_append(out, text, (size_t)(end - text));
        else
            wrap_line(&(Wrapper){out, width, hanging_indent(text, end, width), 0}, text, end);
        text = end + (*end == '\n');
        buffer_append(out, end, (size_t)(text - end));
    }
}
