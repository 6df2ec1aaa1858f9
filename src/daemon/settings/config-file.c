#include "daemon/settings/config-file.h"

typedef struct ConfigReader {
    OptionsCheck *check;
    Settings *settings;
} ConfigReader;

static int apply_value(const ConfigReader *reader, const Setting *setting, const char *typed,
                       Error *error)
{
    AUTO_FREE char *value = TRY_ALLOC(strdup(typed));
    TRY(syntax_unwrap_value(value, error));
    if (setting->kind == SETTING_PATH && value[0] != '\0' && value[0] != '/')
        return ERROR(error, -EINVAL, "\"%s\" is not an absolute path", value);
    TRY(setting_apply(setting, value, reader->settings, error));
    if (reader->check && (text_equal(setting->key, "Event") || text_equal(setting->key, "Cpus")))
        return reader->check(&reader->settings->recording, error);
    return 0;
}

static int refuse_key(const char *key, Error *error)
{
    CLEANUP(buffer_deinit) Buffer known = {0};
    for (const Setting *setting = setting_table; setting->key; setting++)
        buffer_printf(&known, " %s=", setting->key);
    return ERROR(error, -EINVAL, "there is no setting %.64s=; the settings are%s", key,
                 buffer_text(&known));
}

static int apply_line(void *context, const char *key, const char *typed, Error *error)
{
    const Setting *setting = setting_find(key);
    if (!setting)
        return refuse_key(key, error);
    int r = apply_value(context, setting, typed, error);
    return r < 0 ? ERROR(error, r, "%s=: %s", setting->key, error_text(error, r)) : 0;
}

int config_parse(const char *name, const char *text, size_t size, OptionsCheck *check,
                 Settings *settings, Error *error)
{
    ConfigReader reader = {check, settings};
    return syntax_parse(name, text, size, &(SyntaxVisitor){apply_line, &reader}, error);
}

int config_load(const char *path, OptionsCheck *check, Settings *settings, Error *error)
{
    ConfigReader reader = {check, settings};
    return syntax_load(path, &(SyntaxVisitor){apply_line, &reader}, error);
}
