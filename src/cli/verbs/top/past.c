#include "cli/verbs/top/past.h"

#include <poll.h>

#include "cli/daemon/folders.h"
#include "cli/daemon/spools.h"
#include "history/store/reader.h"

enum { ATTEMPTS_MAX = 4 }; /* to read a history that is being coarsened */

void past_deinit(Past *past)
{
    selection_deinit(&past->selection);
    VEC_DEINIT(&past->recorded);
    text_list_deinit(&past->events);
}

/* The window under way is another from minute to minute. Without it, the past ends earlier. */
static int find_daemon_data(Selection *selection)
{
    VEC_FOREACH (fd, &selection->spools)
        closep(fd);
    selection->spools.count = 0;
    buffer_truncate(&selection->daemon_folder, 0);
    buffer_truncate(&selection->history_folder, 0);

    CLEANUP(client_deinit) Client client = CLIENT_CLOSED;
    CLEANUP(daemon_spools_deinit) DaemonSpools spools = {0};
    if (TRY(daemon_find_folders(&client, &selection->daemon_folder, &selection->history_folder)) &&
        daemon_spools_fetch(&client, &spools, NULL) == -ENOMEM)
        return -ENOMEM;
    VEC_FOREACH (spool, &spools)
        TRY(VEC_PUSH(&selection->spools, take_fd(&spool->fd)));
    return 0;
}

/* A file that cannot be read has no time, and is reported when its span is. */
static int list_file(const SnapshotFile *file, SpanList *recorded)
{
    if (file->span.end_ns > 0)
        return span_list_add(recorded, file->span);
    CLEANUP(profile_deinit) Profile header = {0};
    if (snapshot_file_read_header(file, &header) < 0)
        return 0;
    return span_list_add(recorded, (Span){header.start_ns, header.end_ns});
}

int past_list(Past *past, Error *error)
{
    if (past_is_of_daemon(past))
        TRY(find_daemon_data(&past->selection));
    else if (past->recorded.count > 0 && past->selection.history_folder.size == 0)
        return 0;

    Selection all = past->selection;
    all.since_ns = all.until_ns = 0;
    past->recorded.count = 0;
    VEC_FOREACH (fd, &all.spools) {
        SpoolSummary spool;
        if (spool_summarize(*fd, &spool, NULL) < 0)
            continue;
        uint64_t end_ns = spool.complete_ns / NS_PER_S * NS_PER_S;
        if (end_ns > spool.start_ns)
            TRY(span_list_add(&past->recorded, (Span){spool.start_ns, end_ns}));
    }
    CLEANUP(file_list_deinit) FileList list = {0};
    TRY(file_list_find(&all, past->observer, &list, error));
    VEC_FOREACH (file, &list.files)
        TRY(list_file(file, &past->recorded));
    if (all.history_folder.size > 0 &&
        history_spans(buffer_text(&all.history_folder), &past->recorded, NULL) == -ENOMEM)
        return -ENOMEM;
    return 0;
}

typedef struct Reading {
    Answer *answer;
    int signal_fd;
} Reading;

static int add_profile(void *context, UNUSED const char *path, Profile *profile)
{
    const Reading *reading = context;
    if (poll(&(struct pollfd){reading->signal_fd, POLLIN, 0}, 1, 0) > 0)
        return -EINTR;
    return answer_add(reading->answer, profile);
}

static int note_events(Past *past, const Coverage *coverage)
{
    VEC_FOREACH (name, &coverage->events)
        TRY(text_list_intern(&past->events, *name));
    VEC_FOREACH (name, &coverage->other_events)
        TRY(text_list_intern(&past->events, *name));
    return 0;
}

static int read_once(Past *past, const Browser *browser, Span span, Answer *answer, Error *error)
{
    TRY(answer_begin(answer, browser, NULL));
    if (past_is_of_daemon(past))
        TRY(find_daemon_data(&past->selection));
    Tab tab = browser_page(browser)->tab;
    Selection asked = past->selection;
    if (past->pid > 0)
        asked.pids = (U32Vec){&past->pid, 1, 0};
    if (browser->event > 0 && past->events.count > 0)
        asked.events = (TextList){&past->events.items[browser->event % past->events.count], 1, 0};

    Selection selection = answer_selection(browser, &asked);
    selection.since_ns = span.start_ns;
    selection.until_ns = span.end_ns;
    selection.one_event = tab != TAB_RESOURCES;
    TRY(selection_read(&selection, past->observer, add_profile, &(Reading){answer, past->signal_fd},
                       &answer->coverage, error));
    answer->is_estimated = answer->coverage.total.missed > 0;
    return tab == TAB_CPU ? note_events(past, &answer->coverage) : 0;
}

int past_read(Past *past, const Browser *browser, Span span, Answer *answer, Error *error)
{
    for (int attempt = 0; attempt < ATTEMPTS_MAX; attempt++) {
        int r = read_once(past, browser, span, answer, error);
        if (r != -ERESTART)
            return r;
    }
    return ERROR(error, -ESTALE, "the history keeps changing while it is read; try again");
}
