#include "common/base/log.h"

#include <stdio.h>

#include "common/base/text.h"

enum { MESSAGE_MAX_BYTES = 2048 }; /* a longer message is cut */

static struct {
    int max_level;
    LogSink *sink;
} settings = {LOG_INFO, log_to_stderr};

void log_configure(int max_level, LogSink *sink)
{
    settings.max_level = max_level;
    settings.sink = sink;
}

void log_to_stderr(UNUSED LogSite *site, int level, UNUSED int code, const char *message)
{
    fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
            level == LOG_WARNING ? "warning: " : "", message);
}

void log_write(LogSite *site, int level, int code, const char *format, ...)
{
    if (level > settings.max_level)
        return;

    char message[MESSAGE_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    errno = -code;
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);

    CLEANUP(buffer_deinit) Buffer clean = {0};
    size_t length = strlen(message);
    text_append_clean(&clean, message, length);
    message[text_clean_length(message, length)] = '\0';
    settings.sink(site, level, code, clean.failed ? message : buffer_text(&clean));
}
