#include "daemon/events/listing.h"

#include "fake-sysfs.h"
#include "support/unit.h"

typedef struct Answer {
    Buffer names;
    int untried;
    int code;
    bool done;
} Answer;

static void answer_deinit(Answer *answer)
{
    buffer_deinit(&answer->names);
}

static void found(void *context, const ListedEvent *event)
{
    Answer *answer = context;
    buffer_printf(&answer->names, "%s ", event->name);
    answer->untried += event->opens == OPENS_UNTRIED;
}

static void done(void *context, int code)
{
    Answer *answer = context;
    ck_assert(!answer->done);
    answer->done = true;
    answer->code = code;
}

static void ask(EventListing *listing, const char *pattern, Answer *answer)
{
    EventSearch search = {.pattern = pattern, .found = found, .done = done, .context = answer};
    OK(event_listing_search(listing, &search));
}

START_TEST(searches_wait_their_turn_and_match_names_descriptions_and_globs)
{
    CLEANUP(fake_sysfs_remove) FakeSysfs sysfs = fake_sysfs_make(FAKE_NO_PMU);
    fake_sysfs_add_tracepoints(&sysfs, "kernel/tracing");
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    EventListing *listing;
    OK(sd_event_new(&loop));
    OK(event_listing_new(&listing, loop, sysfs.path));

    CLEANUP(answer_deinit) Answer by_name = {0}, by_description = {0}, by_glob = {0};
    ask(listing, "KMEM:", &by_name);
    ask(listing, "waited for i/o", &by_description);
    ask(listing, "m*-faults", &by_glob);
    while (!by_glob.done)
        OK(sd_event_run(loop, UINT64_MAX));
    event_listing_free(listing);

    ck_assert_str_eq(buffer_text(&by_name.names), "kmem:kfree ");
    ck_assert_str_eq(buffer_text(&by_description.names), "major-faults ");
    ck_assert_str_eq(buffer_text(&by_glob.names), "minor-faults major-faults ");
    ck_assert(by_name.untried == 1 && by_glob.untried == 0);
}

START_TEST(searches_under_way_are_cancelled_at_the_end)
{
    CLEANUP(fake_sysfs_remove) FakeSysfs sysfs = fake_sysfs_make(FAKE_NO_PMU);
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    EventListing *listing;
    OK(sd_event_new(&loop));
    OK(event_listing_new(&listing, loop, sysfs.path));

    CLEANUP(answer_deinit) Answer first = {0}, second = {0};
    ask(listing, "cpu-clock", &first);
    ask(listing, "cpu-clock", &second);
    event_listing_free(listing);
    ck_assert(first.code == -ECANCELED && second.code == -ECANCELED);
}

START_TEST(a_full_queue_still_takes_a_trusted_search)
{
    CLEANUP(fake_sysfs_remove) FakeSysfs sysfs = fake_sysfs_make(FAKE_NO_PMU);
    CLEANUP(sd_event_unrefp) sd_event *loop = NULL;
    EventListing *listing;
    OK(sd_event_new(&loop));
    OK(event_listing_new(&listing, loop, sysfs.path));

    Answer answers[65] = {0};
    for (size_t i = 0; i < 64; i++)
        ask(listing, "cpu-clock", &answers[i]);
    EventSearch search = {.pattern = "", .found = found, .done = done, .context = &answers[64]};
    ck_assert_int_eq(event_listing_search(listing, &search), -EAGAIN);
    search.trusted = true;
    OK(event_listing_search(listing, &search));
    event_listing_free(listing);
}

UNIT_TESTS(a_full_queue_still_takes_a_trusted_search,
           searches_wait_their_turn_and_match_names_descriptions_and_globs,
           searches_under_way_are_cancelled_at_the_end)
