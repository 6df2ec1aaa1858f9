#include "query/selection/span-text.h"

#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "query/selection/wall-time.h"

enum { SHOWN_AT_EACH_END = 2 };

typedef struct LocalTime {
    char date[16], clock[16];
    OffsetText zone; /* its name or, if the time is repeated, its offset */
    bool repeated;
} LocalTime;

static LocalTime local_time(uint64_t ns)
{
    time_t seconds = (time_t)(ns / NS_PER_S);
    struct tm parts = {0};
    localtime_r(&seconds, &parts);
    LocalTime local = {0};
    strftime(local.date, sizeof(local.date), "%Y-%m-%d", &parts);
    strftime(local.clock, sizeof(local.clock), "%H:%M:%S", &parts);
    local.repeated = wall_time_find(seconds + parts.tm_gmtoff).occurs == OCCURS_TWICE;
    if (local.repeated)
        local.zone = wall_time_offset_text(parts.tm_gmtoff);
    else
        strftime(local.zone.text, sizeof(local.zone.text), "%Z", &parts);
    return local;
}

TimeText time_text(uint64_t ns)
{
    LocalTime local = local_time(ns);
    TimeText out;
    snprintf(out.text, sizeof(out.text), "%s %s%s%s", local.date, local.clock,
             local.repeated ? " " : "", local.repeated ? local.zone.text : "");
    return out;
}

TimeText span_text(Span span)
{
    LocalTime start = local_time(span.start_ns);
    LocalTime end = local_time(span.end_ns);
    bool same_zone = !start.repeated && text_equal(start.zone.text, end.zone.text);
    bool same_date = text_equal(start.date, end.date);
    TimeText out;
    snprintf(out.text, sizeof(out.text), "%s %s%s%s to %s%s%s %s", start.date, start.clock,
             same_zone ? "" : " ", same_zone ? "" : start.zone.text, same_date ? "" : end.date,
             same_date ? "" : " ", end.clock, end.zone.text);
    return out;
}

void span_list_describe(const SpanList *list, Buffer *out)
{
    for (size_t i = 0; i < list->count; i++) {
        buffer_append_text(out, i > 0 ? "; " : "");
        if (i == SHOWN_AT_EACH_END && list->count > 2 * SHOWN_AT_EACH_END + 1) {
            buffer_printf(out, "%zu more; ", list->count - 2 * SHOWN_AT_EACH_END);
            i = list->count - SHOWN_AT_EACH_END;
        }
        buffer_append_text(out, span_text(list->items[i]).text);
    }
}
