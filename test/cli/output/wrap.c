#include "cli/output/wrap.h"

#include "cli/output/command.h"
#include "cli/output/table.h"
#include "cli/output/width.h"
#include "support/unit.h"

static void check_wrapped(const char *text, size_t width, const char *expected)
{
    CLEANUP(buffer_deinit) Buffer out = {0};
    wrap_text(text, width, &out);
    ck_assert_str_eq(buffer_text(&out), expected);
}

START_TEST(a_sentence_hangs_under_its_label)
{
    check_wrapped("Note:    one two three four five\nshort\n", 24,
                  "Note:    one two three\n         four five\nshort\n");
    check_wrapped("\033[1mone\033[0m two three four five six", 23,
                  "\033[1mone\033[0m two three four five\n  six");
}

START_TEST(a_quotation_or_a_command_stays_on_one_line)
{
    check_wrapped("it is off; see \"perfsnap status\"", 26,
                  "it is off; see\n  \"perfsnap status\"");
    check_wrapped("or else run perfsnap report -n 1, and wait", 26,
                  "or else run\n  perfsnap report -n 1,\n  and wait");
}

START_TEST(an_option_stays_with_its_value)
{
    check_wrapped("perfsnap diff --all --cgroup /web.slice", 32,
                  "perfsnap diff --all \\\n  --cgroup /web.slice");
}

static void run_in_shell(const char *command, Buffer *out)
{
    CLEANUP(buffer_deinit) Buffer script = {0};
    buffer_printf(&script, "perfsnap() { printf '<%%s>' \"$@\"; }\n%s", command);
    OK(command_read_output((const char *[]){"sh", "-c", buffer_text(&script), NULL}, MIB, out));
}

START_TEST(a_shell_gets_the_same_words_from_a_broken_command)
{
    const char *command =
        "    perfsnap diff --focus 'void f<int, char>(it'\\''s a rather long name)' "
        "--since \"2026-12-25 03:12:00 \\\"and more\\\"\" /a/long/path/to\\ a/folder/of/files";
    for (size_t width = 20; width <= 50; width++) {
        CLEANUP(buffer_deinit) Buffer wrapped = {0};
        CLEANUP(buffer_deinit) Buffer words = {0};
        wrap_text(command, width, &wrapped);
        for (const char *line = buffer_text(&wrapped), *end; *line; line = end + (*end == '\n')) {
            end = strchrnul(line, '\n');
            ck_assert_msg(width_between(line, end) <= width, "%s", buffer_text(&wrapped));
        }
        run_in_shell(buffer_text(&wrapped), &words);
        ck_assert_str_eq(buffer_text(&words),
                         "<diff><--focus><void f<int, char>(it's a rather long name)><--since>"
                         "<2026-12-25 03:12:00 \"and more\"></a/long/path/to a/folder/of/files>");
    }
}

static void check_table(ColumnKind kind, const char *name, const char *last, size_t width,
                        const char *expected)
{
    CLEANUP(table_deinit) Table table = {0};
    table_add_column(&table, "A", COLUMN_NAME);
    table_add_column(&table, "B", kind);
    table_add_cell(&table, "%s", name);
    table_add_cell(&table, "%s", last);
    CLEANUP(buffer_deinit) Buffer out = {0};
    OK(table_render(&table, &(Terminal){.width = width}, &out));
    ck_assert_str_eq(strchr(buffer_text(&out), '\n') + 1, expected);
}

START_TEST(a_folded_column_loses_nothing)
{
    const char *line = "  write(number, day.strftime(the_format_of_days))";
    check_table(COLUMN_FOLDED, "7", line, 25,
                "7    write(number,\n     day.strftime(the_for\n     mat_of_days))\n");
    check_table(COLUMN_FOLDED, "7", line, 0,
                "7    write(number, day.strftime(the_format_of_days))\n");
}

START_TEST(a_minor_name_is_shortened_first)
{
    check_table(COLUMN_MINOR_NAME, "BaseHandler._get_response", "[python] handlers.py", 39,
                "BaseHandler._get_response  [pyth..rs.py\n");
}

UNIT_TESTS(an_option_stays_with_its_value, a_folded_column_loses_nothing,
           a_minor_name_is_shortened_first, a_sentence_hangs_under_its_label,
           a_quotation_or_a_command_stays_on_one_line,
           a_shell_gets_the_same_words_from_a_broken_command)
