#include "cli/verbs/top/live.h"

#include <sys/eventfd.h>
#include <sys/socket.h>

#include "export/xml/reader.h"
#include "query/selection/filter.h"

enum { DEFAULT_WAITING_HZ = 19 }; /* each look visits every thread of the machine */

static void end_request(WindowRequest *request)
{
    pthread_join(request->thread, NULL);
    closep(&request->done_fd);
}

void live_stop(Live *live)
{
    if (live->request.done_fd >= 0) {
        shutdown(live->client.fd, SHUT_RDWR); /* which ends the thread's wait */
        end_request(&live->request);
        reply_deinit(&live->request.reply);
    }
    client_deinit(&live->client);
    closep(&live->window_fd);
}

void live_deinit(Live *live)
{
    live_stop(live);
    sampling_deinit(&live->sampling);
}

bool live_records(const Live *live, Tab tab)
{
    return live->client.fd >= 0 && (tab != TAB_WAITING || live->sampling.waiting_frequency_hz > 0);
}

int live_start(Live *live, const Target *target, Tab tab, Error *error)
{
    live_stop(live);
    Sampling sampling = live->sampling;
    if (tab == TAB_WAITING && sampling.waiting_frequency_hz == 0)
        sampling.waiting_frequency_hz = DEFAULT_WAITING_HZ;
    live->id = sampling_begin(&sampling, target, &live->client, error);
    if (live->id < 0)
        live_stop(live);
    else
        live->sampling = sampling;
    return MIN(live->id, 0);
}

static void *await_window(void *context)
{
    Live *live = context;
    WindowRequest *request = &live->request;
    request->result =
        sampling_ask(&live->client, "take", live->id, false, &request->reply, &request->error);
    eventfd_write(request->done_fd, 1);
    return NULL;
}

int live_request_window(Live *live)
{
    WindowRequest *request = &live->request;
    if (request->done_fd >= 0)
        return 0;
    int done_fd = TRY(SYS(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)));
    *request = (WindowRequest){.done_fd = done_fd, .reply = REPLY_EMPTY};
    int r = -pthread_create(&request->thread, NULL, await_window, live);
    if (r < 0)
        closep(&request->done_fd);
    return r;
}

int live_wait(const Live *live, Target *target, uint64_t until_ns, uint64_t late_ns, Error *error)
{
    target->wake_fd = live->request.done_fd;
    return target->wake_fd >= 0 ? target_wait(target, -1, late_ns, error)
                                : target_wait(target, live->client.fd, until_ns, error);
}

int live_take_window(Live *live, bool keep, Error *error)
{
    WindowRequest *request = &live->request;
    if (request->done_fd < 0 || eventfd_read(request->done_fd, &(eventfd_t){0}) < 0)
        return 0;
    end_request(request);
    if (request->result < 0)
        *error = request->error;
    else if (!keep || live->window_fd < 0)
        SWAP(live->window_fd, request->reply.fd);
    reply_deinit(&request->reply);
    return request->result < 0 ? request->result : 1;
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
