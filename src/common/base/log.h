/* Messages for people, from any thread. They are made clean text, whatever the arguments hold. */
#pragma once

#include <syslog.h>

#include "common/base/macro.h"

/* One per logging statement, so that a sink can name it and limit its rate. */
typedef struct LogSite {
    const char *file;
    const char *function;
    int line;
    _Atomic uint64_t burst_start_ns; /* these two are the sink's to use */
    _Atomic unsigned burst_count;
} LogSite;

/* `code` is a negative errno or 0. */
typedef void LogSink(LogSite *site, int level, int code, const char *message);

/*
 * Call before any thread starts. The default is LOG_INFO, and `PROGRAM: message` on standard error.
 */
void log_configure(int max_level, LogSink *sink);
void log_to_stderr(LogSite *site, int level, int code, const char *message);

void log_write(LogSite *site, int level, int code, const char *format, ...) PRINTF(4, 5);

/* Yields `code`, which `%m` describes. */
#define LOG_AT(level, code, ...)                                                                   \
    ({                                                                                             \
        static LogSite log_site_ = {.file = __FILE__, .function = __func__, .line = __LINE__};     \
        int log_code_ = (code);                                                                    \
        log_write(&log_site_, level, log_code_, __VA_ARGS__);                                      \
        log_code_;                                                                                 \
    })

#define log_error(code, ...) LOG_AT(LOG_ERR, code, __VA_ARGS__)
#define log_warning(code, ...) LOG_AT(LOG_WARNING, code, __VA_ARGS__)
#define log_info(...) LOG_AT(LOG_INFO, 0, __VA_ARGS__)
#define log_debug(...) LOG_AT(LOG_DEBUG, 0, __VA_ARGS__)
