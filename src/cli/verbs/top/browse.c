/* A session on the screen: it takes keys, reads what they ask for, draws, and waits. */
#include <stdio.h>

#include "cli/verbs/top/screen.h"
#include "cli/verbs/top/session.h"

#define PROGRESS_DELAY_NS (200 * NS_PER_MS)

/* Only the always-on recording reads resources, by default every 10 s, and a little late. */
#define LIVE_RESOURCES_NS (30 * NS_PER_S)

typedef struct Browsing {
    ReadObserver observer; /* it comes first */
    Session *session;
    Keyboard keyboard;
    Answer answer;
    RowList rows;     /* those that pass the filter */
    size_t row_lines; /* as last drawn */
    uint64_t due_ns;  /* of the next live window */
    uint64_t progress_due_ns;
} Browsing;

static void browsing_deinit(Browsing *browsing)
{
    answer_deinit(&browsing->answer);
    VEC_DEINIT(&browsing->rows);
}

static void show_progress(ReadObserver *observer, size_t done, size_t total)
{
    Browsing *browsing = (Browsing *)observer;
    if (done == total || monotonic_ns() < browsing->progress_due_ns)
        return;
    char text[32];
    snprintf(text, sizeof(text), "Reading: %zu%%", 100 * done / total);
    screen_draw_footer(text);
    browsing->progress_due_ns = monotonic_ns() + PROGRESS_DELAY_NS;
}

static void show_skipped(ReadObserver *observer, const char *path, int code, const Error *error)
{
    error_format(&((Browsing *)observer)->keyboard.message, code, "Skipped %s: %s", path,
                 error_text(error, code));
}

/* Reading */

/* It records only while it is live, and waits only once they have been asked for. */
static int read_live(Browsing *browsing, Error *error)
{
    Session *session = browsing->session;
    Browser *browser = &session->browser;
    Tab tab = browser_page(browser)->tab;
    if (tab == TAB_RESOURCES) {
        uint64_t now_ns = realtime_ns() / NS_PER_S * NS_PER_S;
        return past_read(&session->past, browser, (Span){now_ns - LIVE_RESOURCES_NS, now_ns},
                         &browsing->answer, error);
    }
    if (!live_records(&session->live, tab)) {
        screen_step_aside();
        TRY(live_start(&session->live, &session->target, tab, error));
        browsing->due_ns = monotonic_ns() + session->delay_ns;
    }
    return live_read(&session->live, browser, &session->past.selection, &browsing->answer, error);
}

/* The user can move on from a view that fails, so the failure takes the place of its rows. */
static int read_answer(Browsing *browsing)
{
    Session *session = browsing->session;
    Browser *browser = &session->browser;
    Answer *answer = &browsing->answer;
    Error error = {0};
    browsing->progress_due_ns = monotonic_ns() + PROGRESS_DELAY_NS;
    if (!browser->is_live)
        live_stop(&session->live);
    int r = browser->is_live ? read_live(browsing, &error)
                             : past_read(&session->past, browser, browser->span, answer, &error);
    if (r == -ENOMEM || r == -EINTR)
        return r;
    if (r < 0) {
        TRY(answer_begin(answer, browser, NULL));
        error_format(&answer->problem, r, "%s: %s", r == -ENODATA ? "No data" : "Failed",
                     error_text(&error, r));
    }
    return answer_finish(answer, 0);
}

static int update_rows(Browsing *browsing)
{
    Browser *browser = &browsing->session->browser;
    if (TAKE(browser->is_stale))
        TRY(read_answer(browsing));
    Page *page = browser_page(browser);
    TRY(answer_filter(&browsing->answer, page->filter, &browsing->rows));
    page_follow_cursor(page, &browsing->rows);
    return 0;
}

static int refresh_live(Browsing *browsing, Error *error)
{
    Session *session = browsing->session;
    Browser *browser = &session->browser;
    Live *live = &session->live;
    bool of_resources = browser_page(browser)->tab == TAB_RESOURCES;
    bool shows_next = !of_resources && (!browser->frozen || live->window_fd < 0);
    if (TRY(live_take_window(live, browser->frozen, error)))
        browser->is_stale |= shows_next;
    bool is_due = monotonic_ns() >= browsing->due_ns;
    browser->is_late = is_due && live->request.done_fd >= 0 && !of_resources;
    if (!is_due || browser->is_late)
        return 0;

    browsing->due_ns = monotonic_ns() + session->delay_ns;
    if (of_resources)
        browser->is_stale |= browser->is_live && !browser->frozen;
    return live_records(live, TAB_CPU) ? live_request_window(live) : 0;
}

/* Keys */

/* Steps in time that queue up, as when a key is held, are read as one. */
static int take_key(Browsing *browsing, int key)
{
    Session *session = browsing->session;
    Past *past = &session->past;
    if (key_moves_in_time(&browsing->keyboard, key)) {
        int r = session->browser.is_stale && past->recorded.count > 0
                    ? 0
                    : past_list(past, &browsing->keyboard.message);
        if (r < 0)
            return r == -ENOMEM ? r : 0;
    } else {
        TRY(update_rows(browsing));
    }
    KeyContext context = {&browsing->rows, browsing->row_lines, &past->recorded,
                          past_is_of_daemon(past), realtime_ns()};
    return key_take(&browsing->keyboard, &session->browser, &context, key);
}

static int draw(Browsing *browsing)
{
    TRY(update_rows(browsing));
    CLEANUP(view_deinit) View view = screen_new_view();
    view.can_go_live = past_is_of_daemon(&browsing->session->past);
    TRY(view_lay_out(&view, &browsing->answer, &browsing->rows, &browsing->session->past.selection,
                     &browsing->keyboard));
    browsing->row_lines = view.row_lines;
    screen_draw(&view);
    return 0;
}

/* Curses tells of a new size as a key, so keys are looked for after each drawing too. */
static int follow_keys(Browsing *browsing)
{
    int key = screen_take_key();
    do {
        for (; key != NO_KEY && !browsing->keyboard.quit; key = screen_take_key())
            TRY(take_key(browsing, key));
        if (browsing->keyboard.quit)
            return 0;
        TRY(draw(browsing));
    } while ((key = screen_take_key()) != NO_KEY);
    return 0;
}

static int run(Browsing *browsing, Error *error)
{
    Session *session = browsing->session;
    for (;;) {
        TRY(follow_keys(browsing));
        uint64_t late_ns = session->browser.is_late ? UINT64_MAX : browsing->due_ns;
        if (browsing->keyboard.quit ||
            TRY(live_wait(&session->live, &session->target, browsing->due_ns, late_ns, error)))
            return 0;
        TRY(refresh_live(browsing, error));
    }
}

int session_browse(Session *session, Error *error)
{
    CLEANUP(screen_closep) Screen *screen = screen_open();
    if (!screen)
        return -ENOTTY;
    if (!session->browser.is_live)
        TRY(target_prepare(&session->target, error)); /* for its signals */
    CLEANUP(browsing_deinit)
    Browsing browsing = {
        {show_progress, show_skipped}, session, .due_ns = monotonic_ns() + session->delay_ns};
    session->target.keyboard = true;
    ReadObserver *former = session->past.observer;
    session->past.observer = &browsing.observer;
    session->past.signal_fd = session->target.signal_fd;
    int r = run(&browsing, error);
    session->past.observer = former;
    return r == -EINTR ? 0 : r;
}
