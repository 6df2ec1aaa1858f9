/* Any file gives settings within their bounds, or a refusal that names its line. */
#include "daemon/settings/config-file.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(settings_deinit) Settings settings;
    settings_init(&settings);
    Error error = {0};
    if (config_parse("file", (const char *)data, size, NULL, &settings, &error) < 0) {
        const char *line = text_after(error.text, "file:");
        if (!line || strtoul(line, NULL, 10) - 1 >= size)
            abort();
        return 0;
    }
    if (settings_finish(&settings, &error) < 0)
        return 0;

    const RecordingOptions *options = &settings.recording;
    if ((options->frequency_hz == 0) == (options->period == 0) ||
        options->stack_copy_bytes % 8 != 0 || options->stack_copy_bytes > STACK_COPY_MAX_BYTES ||
        settings.retention.keep_ns == 0 || settings.retention.max_bytes == 0 ||
        settings.socket[0] != '/' || settings.state_directory[0] != '/')
        abort();
    VEC_FOREACH (label, &options->labels)
        if ((*label)[0] == '=' || !strchr(*label, '='))
            abort();
    return 0;
}
