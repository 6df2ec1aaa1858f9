#include "common/spool/snapshot-name.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"

#define TIME_FORMAT "%Y%m%dT%H%M%SZ-"

SnapshotHost snapshot_host_of(const char *host)
{
    SnapshotHost out = {""};
    snprintf(out.text, sizeof(out.text), "%s", host[0] ? host : "localhost");
    for (char *letter = out.text; *(letter += strspn(letter, HOST_LETTERS));)
        *letter = '_';
    return out;
}

SnapshotName snapshot_name_of(const SpoolSummary *summary)
{
    SnapshotName name = {
        .start_s = summary->start_ns / NS_PER_S,
        .end_s = MAX(summary->start_ns, summary->end_ns) / NS_PER_S,
        .sequence = summary->sequence,
    };
    memcpy(name.host, snapshot_host_of(summary->host).text, sizeof(name.host));
    return name;
}

static size_t format_time(uint64_t seconds, char *out, size_t room)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){(time_t)seconds}, &parts);
    return strftime(out, room, TIME_FORMAT, &parts);
}

FileName snapshot_name_format(const SnapshotName *name)
{
    FileName out;
    size_t used = format_time(name->start_s, out.text, sizeof(out.text));
    used += format_time(name->end_s, out.text + used, sizeof(out.text) - used);
    snprintf(out.text + used, sizeof(out.text) - used, "%s-%" PRIu64 ".xml.gz", name->host,
             name->sequence);
    return out;
}

static int parse_time(const char **text, uint64_t *out_seconds)
{
    struct tm parts = {0};
    *text = strptime(*text, TIME_FORMAT, &parts);
    if (!*text || parts.tm_year < 70)
        return -EINVAL;
    *out_seconds = (uint64_t)timegm(&parts);
    return 0;
}

int snapshot_name_scan(const char *text, SnapshotName *out)
{
    SnapshotName name = {0};
    const char *host = text;
    TRY(parse_time(&host, &name.start_s));
    TRY(parse_time(&host, &name.end_s));
    const char *dash = strrchr(host, '-');
    if (!dash || name.end_s < name.start_s)
        return -EINVAL;
    memcpy(name.host, host, MIN((size_t)(dash - host), (size_t)HOST_MAX_BYTES));
    name.sequence = strtoull(dash + 1, NULL, 10);
    *out = name;
    return 0;
}

int snapshot_name_parse(const char *text, SnapshotName *out)
{
    SnapshotName name;
    TRY(snapshot_name_scan(text, &name));
    if (!name.host[0] || name.host[strspn(name.host, HOST_LETTERS)] != '\0' ||
        name.sequence > SEQUENCE_MAX || !text_equal(snapshot_name_format(&name).text, text))
        return -EINVAL;
    *out = name;
    return 0;
}

FileName spool_name_format(uint64_t sequence)
{
    FileName out;
    snprintf(out.text, sizeof(out.text), "%" PRIu64 ".spool", sequence);
    return out;
}

int spool_name_parse(const char *text, uint64_t *out_sequence)
{
    uint64_t sequence = strtoull(text, NULL, 10);
    if (sequence > SEQUENCE_MAX || !text_equal(spool_name_format(sequence).text, text))
        return -EINVAL;
    *out_sequence = sequence;
    return 0;
}
