#include "daemon/symbolization/unread-files.h"

#include "common/base/text.h"
#include "support/unit.h"

static void note(UnreadFiles *files, const char *folder, int number, FileProblem problem)
{
    CLEANUP(buffer_deinit) Buffer path = {0};
    buffer_printf(&path, "%s/lib%d.so", folder, number);
    unread_files_note(files, buffer_text(&path), problem);
}

START_TEST(the_list_holds_the_last_files_whose_latest_reading_had_a_problem)
{
    UnreadFiles files = {0};
    for (int i = 0; i <= UNREAD_FILES_SHOWN; i++)
        note(&files, "/opt", i, PROBLEM_NOT_ELF);
    note(&files, "/opt", 1, PROBLEM_CHANGED);
    note(&files, "/opt", 2, PROBLEM_NONE);
    ck_assert_uint_eq(files.count, UNREAD_FILES_SHOWN - 1);
    ck_assert_str_eq(files.items[0].module, "/opt/lib3.so");
    ck_assert_str_eq(files.items[files.count - 1].module, "/opt/lib1.so");
    ck_assert_int_eq(files.items[files.count - 1].problem, PROBLEM_CHANGED);
}
END_TEST

START_TEST(files_in_a_deep_folder_are_told_apart_and_show_their_names)
{
    CLEANUP(buffer_deinit) Buffer folder = {0};
    for (int i = 0; i < 100; i++)
        buffer_printf(&folder, "/\u20ac");
    UnreadFiles files = {0};
    for (int number = 1; number <= 1000; number *= 10)
        note(&files, buffer_text(&folder), number, PROBLEM_NOT_ELF);
    note(&files, buffer_text(&folder), 2, PROBLEM_NONE);
    ck_assert_uint_eq(files.count, 4);
    ck_assert(text_ends_with(files.items[0].module, "/lib1.so"));
    for (unsigned i = 0; i < files.count; i++) {
        const char *module = files.items[i].module;
        ck_assert(text_after(module, "..."));
        ck_assert_uint_eq(text_clean_length(module, strlen(module)), strlen(module));
    }
}
END_TEST

UNIT_TESTS(the_list_holds_the_last_files_whose_latest_reading_had_a_problem,
           files_in_a_deep_folder_are_told_apart_and_show_their_names)
