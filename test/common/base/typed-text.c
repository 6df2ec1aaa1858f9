#include "common/base/clock.h"
#include "common/base/cpuset.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "support/unit.h"

START_TEST(only_unclean_bytes_are_escaped)
{
    static const char *const cases[][2] = {
        {"plain <&\">", "plain <&\">"},
        {"gr\xc3\xbc\xc3\x9f \xf0\x9f\x94\xa5", "gr\xc3\xbc\xc3\x9f \xf0\x9f\x94\xa5"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"\x01\xff\n\x1b[0m\x7f", "\\x01\\xff\\x0a\\x1b[0m\\x7f"},
        {"\xc0\x80", "\\xc0\\x80"},          /* too long a form */
        {"\xc2\x9b", "\\xc2\\x9b"},          /* a terminal's CSI */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"\xef\xbf\xbe", "\\xef\\xbf\\xbe"}, /* not XML */
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(buffer_deinit) Buffer clean = {0};
        text_append_clean(&clean, cases[i][0], strlen(cases[i][0]));
        ck_assert_str_eq(buffer_text(&clean), cases[i][1]);
    }
}

START_TEST(one_unclean_byte_is_found_wherever_it_stands)
{
    for (unsigned byte = 0; byte < 256; byte++)
        for (size_t at = 0; at < 16; at++) {
            char text[] = "~ ~ 0123456789 ~";
            text[at] = (char)byte;
            ck_assert_uint_eq(text_clean_length(text, 16), byte >= ' ' && byte <= '~' ? 16 : at);
        }
}

START_TEST(any_bytes_come_out_clean)
{
    Random random = random_seeded();
    for (int round = 0; round < 5000; round++) {
        uint64_t bytes = random_next(&random);
        CLEANUP(buffer_deinit) Buffer clean = {0};
        text_append_clean(&clean, (const char *)&bytes, sizeof(bytes));
        ck_assert_uint_eq(text_clean_length(clean.data, clean.size), clean.size);
    }
}

typedef struct Reading {
    const char *text;
    uint64_t value;
    int error;
} Reading;

static void check_readings(int (*parse)(const char *, uint64_t *, Error *), const Reading *readings)
{
    for (const Reading *reading = readings; reading->text; reading++) {
        uint64_t value = 0;
        Error error = {0};
        ck_assert_msg(parse(reading->text, &value, &error) == reading->error, "%s", reading->text);
        ck_assert_uint_eq(value, reading->value);
        if (reading->error)
            ck_assert_ptr_nonnull(strstr(error.text, reading->text));
    }
}

START_TEST(spans_read_as_people_type_them)
{
    check_readings(units_parse_span, (const Reading[]){{"90", 90 * NS_PER_S, 0},
                                                       {" 500 MS ", 500 * NS_PER_MS, 0},
                                                       {"1.5h", 5400 * NS_PER_S, 0},
                                                       {"1h30min", 5400 * NS_PER_S, 0},
                                                       {"7 days", 604800 * NS_PER_S, 0},
                                                       {".5", NS_PER_S / 2, 0},
                                                       {"", 0, -EINVAL},
                                                       {"-1s", 0, -EINVAL},
                                                       {"5 parsecs", 0, -EINVAL},
                                                       {"1,5s", 0, -EINVAL},
                                                       {"1.2.3", 0, -EINVAL},
                                                       {"1 000", 0, -EINVAL},
                                                       {"999y", 0, -ERANGE},
                                                       {0}});
}

START_TEST(sizes_read_as_people_type_them)
{
    check_readings(units_parse_size, (const Reading[]){{"4096", 4096, 0},
                                                       {"2g", 2048 * MIB, 0},
                                                       {"1.5 KiB", 1536, 0},
                                                       {"10MB", 10 * MIB, 0},
                                                       {"G", 0, -EINVAL},
                                                       {"1 2", 0, -EINVAL},
                                                       {"99999999999T", 0, -ERANGE},
                                                       {0}});
}

static int parse_percent(const char *text, uint64_t *out, Error *error)
{
    return units_parse_number(text, 1, 100, out, error);
}

START_TEST(numbers_are_whole_and_within_bounds)
{
    check_readings(parse_percent, (const Reading[]){{" 049 ", 49, 0},
                                                    {"0", 0, -ERANGE},
                                                    {"101", 0, -ERANGE},
                                                    {"18446744073709551617", 0, -ERANGE},
                                                    {"1.5", 0, -EINVAL},
                                                    {"-1", 0, -EINVAL},
                                                    {"0x10", 0, -EINVAL},
                                                    {0}});
}

START_TEST(spans_and_sizes_print_for_people)
{
    ck_assert_str_eq(units_format_span(5400 * NS_PER_S).text, "1h 30min");
    ck_assert_str_eq(units_format_span(59900 * NS_PER_MS).text, "1min");
    ck_assert_str_eq(units_format_span(2500 * NS_PER_MS).text, "2.5s");
    ck_assert_str_eq(units_format_span(20 * NS_PER_MS).text, "20ms");
    ck_assert_str_eq(units_format_size(1536 * KIB).text, "1.5 MB");
    ck_assert_str_eq(units_format_size(12).text, "12 B");
}

START_TEST(cpu_lists_come_back_as_the_kernel_spells_them)
{
    CpuSet set;
    CLEANUP(buffer_deinit) Buffer text = {0};
    OK(cpuset_parse(" 8, 0 - 2 3 63-64,8191\n", &set, NULL));
    cpuset_format(&set, &text);
    ck_assert_str_eq(buffer_text(&text), "0-3,8,63-64,8191");
    ck_assert_int_eq(cpuset_count(&set), 8);

    ck_assert_int_eq(cpuset_parse("3-1", &set, NULL), -EINVAL);
    ck_assert_int_eq(cpuset_parse("0-", &set, NULL), -EINVAL);
    ck_assert_int_eq(cpuset_parse("0-99999999999", &set, NULL), -ERANGE);
}

UNIT_TESTS(one_unclean_byte_is_found_wherever_it_stands, only_unclean_bytes_are_escaped,
           any_bytes_come_out_clean, spans_read_as_people_type_them, sizes_read_as_people_type_them,
           numbers_are_whole_and_within_bounds, spans_and_sizes_print_for_people,
           cpu_lists_come_back_as_the_kernel_spells_them)
