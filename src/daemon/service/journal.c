#include "daemon/service/journal.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "common/base/clock.h"
#include "common/base/log.h"

enum { BURST_MESSAGES = 10 };

#define BURST_NS (60 * NS_PER_S)

/* Returns how many of the site's messages were suppressed before this one, or -1 to suppress it. */
static int check_rate(LogSite *site, int level)
{
    if (level == LOG_DEBUG)
        return 0;
    uint64_t now_ns = monotonic_ns();
    uint64_t start_ns = site->burst_start_ns;
    if ((start_ns == 0 || now_ns > start_ns + BURST_NS) &&
        atomic_compare_exchange_strong(&site->burst_start_ns, &start_ns, now_ns)) {
        unsigned count = atomic_exchange(&site->burst_count, 1);
        return count > BURST_MESSAGES ? (int)MIN(count - BURST_MESSAGES, INT32_MAX) : 0;
    }
    return site->burst_count++ < BURST_MESSAGES ? 0 : -1;
}

static void log_within_rate(LogSite *site, int level, int code, const char *message, LogSink *sink)
{
    int suppressed = check_rate(site, level);
    if (suppressed > 0) {
        char note[64];
        snprintf(note, sizeof(note), "%d messages like the next were left out", suppressed);
        sink(site, level, 0, note);
    }
    if (suppressed >= 0)
        sink(site, level, code, message);
}

static void send_to_journal(LogSite *site, int level, int code, const char *message)
{
    const char *file = strstr(site->file, "src/");
    if (sd_journal_send("MESSAGE=%s", message, "PRIORITY=%d", level, "SYSLOG_IDENTIFIER=perfsnapd",
                        "CODE_FILE=%s", file ? file : site->file, "CODE_LINE=%d", site->line,
                        "CODE_FUNC=%s", site->function, code < 0 ? "ERRNO=%d" : NULL, -code,
                        NULL) < 0)
        log_to_stderr(site, level, code, message);
}

static void journal_sink(LogSite *site, int level, int code, const char *message)
{
    log_within_rate(site, level, code, message, send_to_journal);
}

static void stderr_sink(LogSite *site, int level, int code, const char *message)
{
    log_within_rate(site, level, code, message, log_to_stderr);
}

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char ours[48];
    snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, ours) == 0;
}

void journal_configure(int max_level)
{
    log_configure(max_level, stderr_is_journal() ? journal_sink : stderr_sink);
}
