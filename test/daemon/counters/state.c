#include "daemon/counters/state.h"

#include <fcntl.h>

#include "common/base/io.h"
#include "support/unit.h"

#define TABLE(name)                                                                                \
    CLEANUP(counter_table_deinit) CounterTable name;                                               \
    OK(counter_table_init(&name, 3))

static Buffer fixture(void)
{
    Buffer text = {0};
    OK(io_read_file(AT_FDCWD, "fixtures/counters-1", MIB, &text));
    return text;
}

START_TEST(version_1_reads_and_is_written_the_same)
{
    TABLE(table);
    CLEANUP(buffer_deinit) Buffer text = fixture();
    OK(counter_state_parse(&table, text.data, text.size, NULL));
    ck_assert_uint_eq(table.cpus[0].disabled, 0x3f0008);
    ck_assert_uint_eq(table.cpus[1].disabled, 0);
    ck_assert_uint_eq(table.cpus[2].disabled, UINT64_C(1) << 63);

    buffer_truncate(&text, 0);
    counter_state_format(&table, &text);
    ck_assert_str_eq(text.data,
                     "perfsnap-counters 1\ncpu 0 disabled 3,16-21\ncpu 2 disabled 63\nend\n");
}

START_TEST(a_file_that_is_cut_anywhere_disables_nothing)
{
    TABLE(table);
    CLEANUP(buffer_deinit) Buffer text = fixture();
    for (size_t size = 0; size < text.size - strlen("\n"); size++) {
        ck_assert_int_eq(counter_state_parse(&table, text.data, size, NULL), -EBADMSG);
        ck_assert_uint_eq(table.cpus[0].disabled, 0);
    }
}

START_TEST(each_kind_of_damage_is_named)
{
    static const char *const cases[][2] = {
        {"perfsnap-counters 2\nend\n", "version 2"},
        {"<xml/>", "does not start"},
        {"perfsnap-counters 1\ncpu 0 disabled 64\nend\n", "cpu 0"},
        {"perfsnap-counters 1\nend\ncpu 0 disabled 1\n", "end"},
    };
    TABLE(table);
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        Error error;
        ck_assert_int_eq(counter_state_parse(&table, cases[i][0], strlen(cases[i][0]), &error),
                         -EBADMSG);
        ck_assert_msg(strstr(error.text, cases[i][1]), "%s", error.text);
    }
}

UNIT_TESTS(version_1_reads_and_is_written_the_same, a_file_that_is_cut_anywhere_disables_nothing,
           each_kind_of_damage_is_named)
