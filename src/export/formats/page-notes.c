#include "export/formats/page-notes.h"

#include <math.h>

#include "common/base/clock.h"
#include "common/profile/loss.h"
#include "export/formats/page-json.h"

void page_notes_deinit(PageNotes *notes)
{
    VEC_FOREACH (cgroup, &notes->cgroups)
        VEC_DEINIT(&cgroup->intervals);
    VEC_DEINIT(&notes->cgroups);
    VEC_FOREACH (finding, &notes->findings)
        VEC_DEINIT(&finding->occurrences);
    VEC_DEINIT(&notes->findings);
    strings_deinit(&notes->strings);
}

static void put_span(Buffer *out, Span span)
{
    buffer_printf(out, "%" PRIu64 ",%" PRIu64, span.start_ns / NS_PER_MS, span.end_ns / NS_PER_MS);
}

static void put_occurrence(Buffer *out, Span span)
{
    buffer_append_byte(out, '[');
    put_span(out, span);
    buffer_append_byte(out, ']');
}

static void put_interval(Buffer *out, const PageInterval *interval)
{
    buffer_append_byte(out, '[');
    put_span(out, interval->span);
    for (Reading reading = 0; reading < READINGS; reading++) {
        double value = interval->readings[reading];
        if (!isfinite(value))
            buffer_append_text(out, ",-1");
        else if (value == floor(value))
            buffer_printf(out, ",%.0f", value);
        else
            buffer_printf(out, ",%.5g", value);
    }
    buffer_append_byte(out, ']');
}

static int write_cgroup(const PageNotes *notes, const PageCgroup *cgroup, OutputStream *stream)
{
    Buffer *out = &stream->buffer;
    buffer_append_byte(out, '{');
    WRITE_LIST(stream, "intervals", interval, &cgroup->intervals, put_interval(out, interval));
    buffer_append_text(out, "\"host\":");
    put_text(out, strings_get(&notes->strings, cgroup->host));
    buffer_append_text(out, ",\"name\":");
    put_text(out, strings_get(&notes->strings, cgroup->name));
    buffer_printf(out, ",\"heldBack\":%s}", cgroup->held_back ? "true" : "false");
    return 0;
}

static int write_finding(const PageNotes *notes, const PageFinding *finding, OutputStream *stream)
{
    Buffer *out = &stream->buffer;
    buffer_append_byte(out, '{');
    WRITE_LIST(stream, "occurrences", span, &finding->occurrences, put_occurrence(out, *span));
    buffer_append_text(out, "\"sentence\":");
    put_text(out, strings_get(&notes->strings, finding->sentence));
    buffer_append_text(out, ",\"name\":");
    put_text(out, strings_get(&notes->strings, finding->function));
    buffer_printf(out, ",\"waiting\":%s}", finding->of_waiting ? "true" : "false");
    return 0;
}

int page_write_notes(const PageNotes *notes, OutputStream *stream)
{
    WRITE_LIST(stream, "cgroups", cgroup, &notes->cgroups,
               TRY(write_cgroup(notes, cgroup, stream)));
    WRITE_LIST(stream, "findings", finding, &notes->findings,
               TRY(write_finding(notes, finding, stream)));
    return 0;
}

static void put_loss(Buffer *out, const Profile *profile, const Loss *loss)
{
    buffer_printf(out, "[%" PRIu32 ",%" PRIu32 ",%" PRId64 ",%" PRIu64 ",%" PRIu64 "]",
                  loss->key.event, loss->key.source,
                  loss->key.second == SECOND_UNKNOWN ? -1 : (int64_t)loss->key.second,
                  loss->samples, loss->stalled ? loss_duration_ns(profile, loss) / NS_PER_MS : 0);
}

int page_write_losses(const Profile *profile, OutputStream *stream)
{
    WRITE_LIST(stream, "losses", loss, &profile->losses, put_loss(&stream->buffer, profile, loss));
    return 0;
}
