/* The views of a session, printed one after another. */
#include <stdio.h>

#include "cli/output/coverage.h"
#include "cli/output/unmatched.h"
#include "cli/verbs/top/heading.h"
#include "cli/verbs/top/session.h"

enum { PRINTED_ROWS = 20 };

static int print_view(const Session *session, Answer *answer)
{
    TRY(answer_finish(answer, PRINTED_ROWS));
    CLEANUP(buffer_deinit) Buffer text = {0};
    if (*answer->problem.text) {
        heading_append_absence(answer, &text);
        buffer_append_byte(&text, '\n');
    } else {
        Terminal terminal = terminal_of(STDOUT_FILENO);
        heading_append_printed(answer, &text);
        heading_append_notes(answer, &session->past.selection, &text);
        buffer_append_byte(&text, '\n');
        TRY(table_render(&answer->table, &terminal, &text));
    }
    buffer_append_byte(&text, '\n');
    TRY(terminal_print(&text));
    return SYS(fflush(stdout));
}

static int print_live(Session *session, Error *error)
{
    CLEANUP(answer_deinit) Answer answer = {0};
    Live *live = &session->live;
    uint64_t views_left = session->views ?: UINT64_MAX;
    for (uint64_t due_ns = monotonic_ns() + session->delay_ns; views_left > 0;) {
        if (TRY(live_wait(live, &session->target, due_ns, UINT64_MAX, error)))
            break;
        if (!TRY(live_take_window(live, false, error))) {
            if (monotonic_ns() >= due_ns) {
                due_ns = monotonic_ns() + session->delay_ns;
                TRY(live_request_window(live));
            }
            continue;
        }
        TRY(live_read(live, &session->browser, &session->past.selection, &answer, error));
        TRY(print_view(session, &answer));
        views_left--;
    }
    return EXIT_SUCCESS;
}

/* A span that lacks what was asked for is passed over, unless they all do. */
static int print_past(Session *session, Error *error)
{
    CLEANUP(answer_deinit) Answer answer = {0};
    Browser *browser = &session->browser;
    uint64_t until_ns = session->past.selection.until_ns ?: UINT64_MAX;
    uint64_t printed = 0;
    int status = EXIT_SUCCESS;
    do {
        browser->span.end_ns = MIN(browser->span.end_ns, until_ns);
        int r = past_read(&session->past, browser, browser->span, &answer, error);
        if (r == -ENODATA)
            continue;
        TRY(r);
        TRY(print_view(session, &answer));
        if (printed++ == 0)
            unmatched_warn_of_read(&answer.coverage, "");
        status = MAX(status, coverage_exit_status(&answer.coverage));
    } while (printed < (session->views ?: UINT64_MAX) &&
             browser_step_forward(browser, &session->past.recorded) &&
             browser->span.start_ns < until_ns);
    return printed > 0 ? status : -ENODATA;
}

int session_print(Session *session, Error *error)
{
    return session->browser.is_live ? print_live(session, error) : print_past(session, error);
}
