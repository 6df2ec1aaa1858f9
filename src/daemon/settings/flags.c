#include "daemon/settings/flags.h"

#include <getopt.h>

enum {
    OPTION_CONFIG = 0x100,
    OPTION_CHECK,
    OPTION_PRIVATE,
    OPTION_SETTINGS, /* plus the position in the table */
};

typedef VEC(struct option) LongOptions;

void flags_deinit(Flags *flags)
{
    VEC_DEINIT(&flags->given);
}

static int option_of(const Setting *setting)
{
    return setting->letter ? setting->letter : OPTION_SETTINGS + (int)(setting - setting_table);
}

static int list_options(LongOptions *longs, Buffer *letters)
{
    static const struct option fixed[] = {
        {"config", required_argument, NULL, OPTION_CONFIG},
        {"check-config", no_argument, NULL, OPTION_CHECK},
        {"private", no_argument, NULL, OPTION_PRIVATE},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };
    buffer_append_text(letters, ":hV");
    for (const Setting *setting = setting_table; setting->key; setting++) {
        int argument = setting->kind == SETTING_SWITCH       ? optional_argument
                       : setting->kind == SETTING_OFF_SWITCH ? no_argument
                                                             : required_argument;
        TRY(VEC_PUSH(longs, (struct option){setting->flag, argument, NULL, option_of(setting)}));
        if (setting->letter)
            buffer_printf(letters, "%c:", setting->letter);
    }
    TRY(VEC_APPEND(longs, fixed, ARRAY_LEN(fixed)));
    return buffer_status(letters);
}

static int take_option(int option, const char *word, Flags *flags, Error *error)
{
    for (const Setting *setting = setting_table; setting->key; setting++) {
        const char *value = setting->kind == SETTING_OFF_SWITCH ? "no" : optarg ?: "yes";
        if (option == option_of(setting))
            return VEC_PUSH(&flags->given, (Flag){setting, value});
    }

    if (option == OPTION_CONFIG)
        flags->config = optarg;
    else if (option == OPTION_CHECK || option == OPTION_PRIVATE)
        flags->mode = option == OPTION_CHECK ? MODE_CHECK : MODE_PRIVATE;
    else if (option == 'h' || option == 'V')
        flags->mode = option == 'h' ? MODE_HELP : MODE_VERSION;
    else
        return ERROR(error, -EINVAL, option == ':' ? "%s needs a value" : "there is no option %s",
                     word);
    return 0;
}

static const Flag *first_flag_of(const Flags *flags, const Setting *setting)
{
    VEC_FOREACH (flag, &flags->given)
        if (flag->setting == setting)
            return flag;
    return NULL;
}

/* The flags of a list replace what the files gave. */
static int apply_flags(const Flags *flags, Settings *settings, Error *error)
{
    VEC_FOREACH (flag, &flags->given) {
        if (flag->setting->kind == SETTING_LIST && flag == first_flag_of(flags, flag->setting))
            TRY(setting_apply(flag->setting, "", settings, error));
        int r = setting_apply(flag->setting, flag->value, settings, error);
        if (r < 0)
            return ERROR(error, r, "--%s: %s", flag->setting->flag, error_text(error, r));
    }
    return settings_finish(settings, error);
}

int flags_parse(int argc, char **argv, Flags *out, Error *error)
{
    AUTO_VEC LongOptions longs = {0};
    CLEANUP(buffer_deinit) Buffer letters = {0};
    TRY(list_options(&longs, &letters));

    optind = opterr = 0;
    for (int option; (option = getopt_long(argc, argv, letters.data, longs.items, NULL)) != -1;)
        TRY(take_option(option, argv[optind - 1], out, error));
    if (optind < argc)
        return ERROR(error, -EINVAL, "%s is not an option; the verbs belong to perfsnap",
                     argv[optind]);
    if (first_flag_of(out, setting_find("Frequency")) && first_flag_of(out, setting_find("Period")))
        return ERROR(error, -EINVAL, "give either --frequency or --period");

    CLEANUP(settings_deinit) Settings trial;
    settings_init(&trial);
    return apply_flags(out, &trial, error);
}

void flags_print_help(FILE *out)
{
    fputs("Usage: perfsnapd [OPTION]...\n\n"
          "Samples the machine, and writes what used the CPU as XML snapshots. It stays in the\n"
          "foreground. Options win over " DEFAULT_CONFIG ".\n\nOptions:\n",
          out);
    for (const Setting *setting = setting_table; setting->key; setting++) {
        char flag[32];
        snprintf(flag, sizeof(flag), "--%s %s", setting->flag, setting->argument);
        fprintf(out, setting->letter ? "  -%c, " : "      ", setting->letter);
        fprintf(out, "%-26s  %s\n", flag, setting->help);
    }
    fputs(
        "      --config FILE               read FILE and FILE.d/*.conf instead\n"
        "      --check-config              check the settings, and exit\n"
        "      --private                   serve only the socket on standard input; for perfsnap\n"
        "  -h, --help                      this text\n"
        "  -V, --version                   the version\n\n"
        "Examples:\n"
        "  perfsnapd --check-config\n"
        "  perfsnapd --socket /tmp/ps.sock --state-dir /tmp/ps --interval 10s -F 99\n",
        out);
}

int flags_load_settings(const Flags *flags, OptionsCheck *check, Settings *out, Error *error)
{
    settings_init(out);
    if (flags->mode == MODE_PRIVATE)
        return apply_flags(flags, out, error);
    TRY(config_load(flags->config, check, out, error));
    TRY(apply_flags(flags, out, error));
    if (out->access.use_group == NO_GROUP)
        out->access.use_group = group_by_name("perfsnap");
    return check(&out->recording, error);
}
