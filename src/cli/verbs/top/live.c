#include "cli/verbs/top/live.h"

#include "export/xml/reader.h"
#include "query/selection/filter.h"

enum { DEFAULT_WAITING_HZ = 19 }; /* each look visits every thread of the machine */

void live_stop(Live *live)
{
    client_deinit(&live->client);
    closep(&live->window_fd);
}

void live_deinit(Live *live)
{
    live_stop(live);
    sampling_deinit(&live->sampling);
}

bool live_records(const Live *live, Measure measure)
{
    return live->client.fd >= 0 &&
           (measure != MEASURE_WAITING || live->sampling.waiting_frequency_hz > 0);
}

int live_start(Live *live, const Target *target, Measure measure, Error *error)
{
    live_stop(live);
    Sampling sampling = live->sampling;
    if (measure == MEASURE_WAITING && sampling.waiting_frequency_hz == 0)
        sampling.waiting_frequency_hz = DEFAULT_WAITING_HZ;
    live->id = sampling_begin(&sampling, target, &live->client, error);
    if (live->id < 0)
        live_stop(live);
    else
        live->sampling = sampling;
    return MIN(live->id, 0);
}

int live_take_window(Live *live, bool keep, Error *error)
{
    CLEANUP(reply_deinit) Reply reply = REPLY_EMPTY;
    TRY(sampling_ask(&live->client, "take", live->id, false, &reply, error));
    if (!keep || live->window_fd < 0)
        SWAP(live->window_fd, reply.fd);
    return 0;
}

int live_read(const Live *live, const Browser *browser, const Selection *asked, Answer *answer,
              Error *error)
{
    CLEANUP(profile_deinit) Profile profile = {0};
    Selection selection = answer_selection(browser, asked);
    FilterCounts counts = {0};
    if (live->window_fd >= 0) {
        TRY(SYS(lseek(live->window_fd, 0, SEEK_SET)));
        TRY(xml_read(live->window_fd, &profile, error));
        TRY(filter_apply(&selection, &profile, &counts));
    }
    if (profile.events.count == 0) {
        TRY(answer_begin(answer, browser, NULL));
        error_format(&answer->problem, 0, "Waiting for the first samples...");
        return 0;
    }

    const ProfileEvent *event = &profile.events.items[browser->event % profile.events.count];
    TRY(answer_begin(answer, browser, profile_text(&profile, event->name)));
    answer->coverage.kind = selection.kind;
    answer->coverage.idle = counts.idle;
    answer->is_estimated = profile.losses.count > 0;
    TRY(coverage_add(&answer->coverage, &profile));
    return answer_add(answer, &profile);
}
