#include <fcntl.h>

#include "common/base/clock.h"
#include "common/base/io.h"
#include "daemon/settings/config-file.h"
#include "support/unit.h"

#define SETTINGS(name, text)                                                                       \
    CLEANUP(settings_deinit) Settings name;                                                        \
    parse(text, &name)

static void parse(const char *text, Settings *out)
{
    Error error = {0};
    settings_init(out);
    ck_assert_msg(config_parse("file", text, strlen(text), NULL, out, &error) == 0, "%s: %s", text,
                  error.text);
    OK(settings_finish(out, &error));
}

START_TEST(a_file_reads_the_same_however_it_was_typed)
{
    static const char *const files[] = {
        "[Daemon]\nFrequency=99\nInterval=90s\nLabel=role=db\n",
        "\xef\xbb\xbf[Daemon]\r\nFrequency=99\r\nInterval=90s\r\nLabel=role=db",
        "[Daemon]\rFrequency=99\rInterval=90s\rLabel=role=db\r",
        "  [ daemon ]\n    frequency = 99\n\tINTERVAL\t=\t90S  \n  label = role = db\n",
        "[Daemon] # ours\nFrequency=\"99\" # Hz\nInterval='1min 30s' ; why\nLabel=\"role=db\"\n",
        "# a\n\n; b\nFrequency=99 Hz ; c\nInterval=90 # d\nLabel: role=db\n",
        "[Daemon]\nFrequency\302\240=\302\24099\nInterval=1.5min\nLabel=role=web\nLabel=role=db\n",
    };
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        SETTINGS(settings, files[i]);
        ck_assert_uint_eq(settings.recording.frequency_hz, 99);
        ck_assert_uint_eq(settings.interval_ns, 90 * NS_PER_S);
        ck_assert_uint_eq(settings.recording.labels.count, 1);
        ck_assert_str_eq(settings.recording.labels.items[0], "role=db");
    }
}

START_TEST(a_comment_needs_a_space_before_it_and_no_quotes_around_it)
{
    SETTINGS(settings, "Label=a=C#;x\nLabel=\"b=1 # 2 ; 3\" # 4\nKeep= # the default\n");
    ck_assert_str_eq(settings.recording.labels.items[0], "a=C#;x");
    ck_assert_str_eq(settings.recording.labels.items[1], "b=1 # 2 ; 3");
}

START_TEST(an_empty_value_restores_the_default)
{
    SETTINGS(settings, "Event=a\nEvent=\nKeep=1h\nKeep=\nPeriod=5\nPeriod=\nSocket=/a\nSocket=\n");
    ck_assert_uint_eq(settings.recording.events.count, 1);
    ck_assert_str_eq(settings.recording.events.items[0], "cpu-clock");
    ck_assert_uint_eq(settings.retention.keep_ns, NS_PER_S * 7 * 86400);
    ck_assert_uint_eq(settings.recording.frequency_hz, 49);
    ck_assert_str_eq(settings.socket, "/run/perfsnap/control");
}

START_TEST(the_history_keeps_no_longer_than_a_lone_keep)
{
    static const struct {
        const char *file;
        uint64_t days;
    } cases[] = {
        {"Frequency=9\n", 90},
        {"Keep=7d\n", 7},
        {"Keep=infinity\n", 90},
        {"Keep=1d\nKeep=\n", 90},
        {"HistoryKeep=400d\nKeep=1d\n", 400},
        {"HistoryKeep=400d\nKeep=1d\nHistoryKeep=\n", 1},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        SETTINGS(settings, cases[i].file);
        ck_assert_uint_eq(settings.history.keep_ns, cases[i].days * 86400 * NS_PER_S);
    }
    SETTINGS(sized, "HistoryMaxSize=infinity\nKeepFree=3M\n");
    ck_assert_uint_eq(sized.history.max_bytes, UINT64_MAX);
    ck_assert_uint_eq(sized.history.keep_free_bytes, 3 * MIB);
}

START_TEST(the_later_of_frequency_and_period_holds)
{
    SETTINGS(by_period, "Frequency=99\nPeriod=5\n");
    ck_assert(by_period.recording.frequency_hz == 0 && by_period.recording.period == 5);
    SETTINGS(by_frequency, "Period=5\nFrequency=99\n");
    ck_assert(by_frequency.recording.frequency_hz == 99 && by_frequency.recording.period == 0);
}

START_TEST(a_refusal_names_the_line_and_the_cause)
{
    static const char *const cases[][2] = {
        {"[Daemon]\n\nFrequncy=9\n", "file:3: there is no setting Frequncy=; the settings are"},
        {"# a\r\nFrequency=fast\r\nKeep=x\r\n", "file:2: Frequency=: \"fast\" is not a whole"},
        {"[Demon]\nKeep=1d\n", "file:2: Keep= is in [Demon]; the only section is [Daemon]"},
        {"Keep=1d\nSeparateCpu\nKeep=x\n", "file:2: this is neither Key=value"},
        {"CallGraph=lbr", "file:1: CallGraph=: \"lbr\" is not none, fp or dwarf"},
        {"Keep=0", "file:1: Keep=: 0 would keep nothing; for no limit, write infinity"},
        {"Interval=-5s", "file:1: Interval=: \"-5s\" is not a span"},
        {"Interval=1ms", "file:1: Interval=: 1ms is too short"},
        {"MaxSize=99999999999T", "file:1: MaxSize=: the size 99999999999T is too large"},
        {"Label=\"a=b", "file:1: Label=: the quote is not closed"},
        {"CpuBudget=-1", "file:1: CpuBudget=: \"-1\" is not a percentage"},
        {"CpuBudget=0,5", "file:1: CpuBudget=: \"0,5\" is not a percentage"},
        {"CpuBudget=nan", "file:1: CpuBudget=: \"nan\" is not a percentage"},
        {"CpuBudget=150%", "file:1: CpuBudget=: 150% is more than the whole machine"},
        {"Label=db", "file:1: Label=: \"db\" is not KEY=VALUE"},
        {"Label=a=\xe9", "file:1: Label=: a label must be UTF-8"},
        {"Exclude=sshd", "file:1: Exclude=: \"sshd\" is neither cgroup:PATH nor program:NAME"},
        {"StateDirectory=here", "file:1: StateDirectory=: \"here\" is not an absolute path"},
        {"ManageGroup=no-such-group", "file:1: ManageGroup=: there is no group"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        CLEANUP(settings_deinit) Settings settings;
        settings_init(&settings);
        Error error = {0};
        const char *text = cases[i][0];
        ck_assert_int_lt(config_parse("file", text, strlen(text), NULL, &settings, &error), 0);
        ck_assert_msg(text_after(error.text, cases[i][1]), "%s", error.text);
    }
}

START_TEST(the_cpu_budget_is_off_by_default_where_a_rate_is_set)
{
    static const struct {
        const char *text;
        uint64_t ppb;
    } cases[] = {
        {"", 10000000},
        {"CpuBudget=0.5", 5000000},
        {"cpu-budget = 2 %", 20000000},
        {"CpuBudget=.07%", 700000},
        {"CpuBudget=0", 0},
        {"Frequency=49", 0},
        {"Period=1000000", 0},
        {"CpuBudget=1%\nFrequency=99", 10000000},
        {"Frequency=99\nCpuBudget=3\nCpuBudget=", 0},
        {"Frequency=99\nFrequency=", 10000000},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        SETTINGS(settings, cases[i].text);
        ck_assert_msg(settings.cpu_budget_ppb == cases[i].ppb, "%s", cases[i].text);
    }
}

START_TEST(the_example_shows_every_setting_with_its_default)
{
    CLEANUP(buffer_deinit) Buffer example = {0};
    OK(io_read_file(AT_FDCWD, "../src/daemon/settings/perfsnap.conf", MIB, &example));
    for (const Setting *setting = setting_table; setting->key; setting++) {
        CLEANUP(buffer_deinit) Buffer start = {0};
        buffer_printf(&start, "\n#%s=", setting->key);
        char *line = strstr(example.data, start.data);
        ck_assert_msg(line, "%s= is missing", setting->key);
        line[1] = ' ';
    }

    SETTINGS(shown, example.data);
    SETTINGS(defaults, "");
    ck_assert_str_eq(shown.recording.events.items[0], defaults.recording.events.items[0]);
    for (const Setting *setting = setting_table; setting->key; setting++)
        if (setting->kind != SETTING_LIST)
            ck_assert_msg(!setting_copy(setting, &shown, &defaults), "%s= differs", setting->key);
}

UNIT_TESTS(a_file_reads_the_same_however_it_was_typed,
           a_comment_needs_a_space_before_it_and_no_quotes_around_it,
           an_empty_value_restores_the_default, the_history_keeps_no_longer_than_a_lone_keep,
           the_cpu_budget_is_off_by_default_where_a_rate_is_set,
           the_later_of_frequency_and_period_holds, a_refusal_names_the_line_and_the_cause,
           the_example_shows_every_setting_with_its_default)
