#include "cli/verbs/top/keys.h"
#include "common/base/clock.h"
#include "support/unit.h"

#define SECONDS(start, end) ((Span){(start)*NS_PER_S, (end)*NS_PER_S})
#define LIST(Type, array) (&(Type){array, ARRAY_LEN(array), 0})

#define assert_span(browser, start, end)                                                           \
    do {                                                                                           \
        ck_assert_uint_eq((browser).span.start_ns, (start)*NS_PER_S);                              \
        ck_assert_uint_eq((browser).span.end_ns, (end)*NS_PER_S);                                  \
    } while (0)

static Row row_of(Grouping by, const char *name)
{
    uint64_t id = hash_bytes(name, strlen(name));
    return (Row){id, .item = {by, id, .name = name}};
}

static void type(Keyboard *keyboard, Browser *browser, Row row, const char *keys)
{
    KeyContext context = {&(RowList){&row, 1, 0}, 10, &(SpanList){0}, .now_ns = 1000000 * NS_PER_S};
    for (; *keys; keys++)
        OK(key_take(keyboard, browser, &context, (unsigned char)*keys));
}

START_TEST(enter_leads_from_cgroups_to_callers_and_escape_leads_back)
{
    CLEANUP(browser_deinit) Browser browser = {0};
    Keyboard keyboard = {0};
    OK(browser_init(&browser, TAB_CPU, BY_CGROUP));
    type(&keyboard, &browser, row_of(BY_CGROUP, "/shop"), "/sho\n\n");
    ck_assert_int_eq(browser_grouping(&browser), BY_PROGRAM);
    ck_assert_str_eq(browser_page(&browser)->filter, "");
    type(&keyboard, &browser, row_of(BY_PROGRAM, "app"), "\n");
    ck_assert_int_eq(browser_grouping(&browser), BY_SYMBOL);
    type(&keyboard, &browser, row_of(BY_SYMBOL, "total"), "\n");
    ck_assert_int_eq(browser_aspect(&browser), ASPECT_CALLERS);
    ck_assert(!browser_is_narrowed_by(&browser, browser_page(&browser)));
    type(&keyboard, &browser, row_of(BY_SYMBOL, "checkout"), "l");
    ck_assert_int_eq(browser_aspect(&browser), ASPECT_LINES);
    ck_assert_str_eq(browser_page(&browser)->item.name, "total");
    type(&keyboard, &browser, row_of(BY_SYMBOL, "total"), "p");
    ck_assert(browser_is_narrowed_by(&browser, browser_page(&browser)));

    type(&keyboard, &browser, (Row){0}, "\033\033\033");
    ck_assert_int_eq(browser_grouping(&browser), BY_CGROUP);
    ck_assert_str_eq(browser_page(&browser)->filter, "sho");
    type(&keyboard, &browser, (Row){0}, "\033\033");
    ck_assert_str_eq(browser_page(&browser)->filter, "");
    ck_assert_uint_eq(browser.pages.count, 1);
}

START_TEST(a_wait_narrows_only_waiting)
{
    CLEANUP(browser_deinit) Browser browser = {0};
    Keyboard keyboard = {0};
    OK(browser_init(&browser, TAB_CPU, BY_SYMBOL));
    type(&keyboard, &browser, row_of(BY_WAIT, "/srv/db"), "w\n");
    for (int i = 0; i < 2 * TAB_COUNT; i++) {
        const Page *page = browser_page(&browser);
        ck_assert_int_eq(page->tab, (TAB_WAITING + i) % TAB_COUNT);
        ck_assert(browser_is_narrowed_by(&browser, page) == (page->tab == TAB_WAITING));
        type(&keyboard, &browser, (Row){0}, "\t");
    }
}

START_TEST(the_cursor_follows_its_item_even_after_an_absence)
{
    Row a = row_of(BY_SYMBOL, "a"), b = row_of(BY_SYMBOL, "b"), c = row_of(BY_SYMBOL, "c");
    Row first[] = {a, b, c}, reordered[] = {c, a, b}, without[] = {a}, again[] = {a, b};
    Page page = {0};
    page_follow_cursor(&page, LIST(RowList, first));
    page_follow_cursor(&page, LIST(RowList, reordered));
    ck_assert_uint_eq(page.cursor, 0);

    page_move_cursor(&page, LIST(RowList, first), 1);
    page_follow_cursor(&page, LIST(RowList, reordered));
    ck_assert_uint_eq(page.cursor, 2);
    page_follow_cursor(&page, LIST(RowList, without));
    ck_assert_uint_eq(page.cursor, 0);
    page_follow_cursor(&page, &(RowList){0});
    page_follow_cursor(&page, LIST(RowList, again));
    ck_assert_uint_eq(page.cursor, 1);
}

START_TEST(scrolling_keeps_the_cursor_in_view_and_the_screen_full)
{
    for (size_t height = 0; height < 12; height++) {
        for (size_t cursor = 0; cursor < 8; cursor++) {
            Page page = {.cursor = cursor, .first_shown = 5};
            page_scroll(&page, 8, height);
            ck_assert_uint_le(page.first_shown, cursor);
            ck_assert_uint_lt(cursor, page.first_shown + MAX(height, 1));
            ck_assert_uint_le(page.first_shown + MIN(height, 8), 8);
        }
    }
}

START_TEST(steps_adjoin_and_pass_over_gaps)
{
    Span spans[] = {SECONDS(100, 125), SECONDS(1000, 1020)};
    const SpanList *recorded = LIST(SpanList, spans);
    Browser browser = {.is_live = true, .span = SECONDS(0, 10)};
    ck_assert(!browser_step_forward(&browser, recorded));
    ck_assert(browser_step_back(&browser, recorded) && !browser.is_live);
    assert_span(browser, 1010, 1020);
    ck_assert(!browser_step_forward(&browser, recorded));
    static const uint64_t back[] = {1000, 115, 105, 95}, forward[] = {105, 115, 1000, 1010};
    for (size_t i = 0; i < ARRAY_LEN(back); i++) {
        ck_assert(browser_step_back(&browser, recorded));
        assert_span(browser, back[i], back[i] + 10);
    }
    ck_assert(!browser_step_back(&browser, recorded));
    for (size_t i = 0; i < ARRAY_LEN(forward); i++) {
        ck_assert(browser_step_forward(&browser, recorded));
        assert_span(browser, forward[i], forward[i] + 10);
    }
    browser_resize_span(&browser, recorded, true);
    assert_span(browser, 990, 1020);
    browser_resize_span(&browser, recorded, false);
    assert_span(browser, 990, 1000);
}

START_TEST(typed_text_is_no_command)
{
    setenv("TZ", "UTC", 1);
    tzset();
    CLEANUP(browser_deinit) Browser browser = {.span = SECONDS(86400, 86410)};
    Keyboard keyboard = {0};
    OK(browser_init(&browser, TAB_CPU, BY_SYMBOL));
    type(&keyboard, &browser, (Row){0}, "/jq[é\x7f\n");
    ck_assert_str_eq(browser_page(&browser)->filter, "jq[");
    ck_assert(!keyboard.quit);

    type(&keyboard, &browser, (Row){0}, "T01:00\n");
    assert_span(browser, 90000, 90010);
    type(&keyboard, &browser, (Row){0}, "T-10s\n");
    assert_span(browser, 999990, 1000000);
    type(&keyboard, &browser, (Row){0}, "Tsoon\n");
    assert_span(browser, 999990, 1000000);
    ck_assert_ptr_nonnull(strstr(keyboard.message.text, "soon"));
}

START_TEST(an_opened_cgroup_is_apart_from_its_neighbours_only)
{
    RowItem shop = {BY_CGROUP, .name = "/web/shop"};
    ck_assert(item_is_apart_from_cgroup(&shop, "/web/chat"));
    ck_assert(!item_is_apart_from_cgroup(&shop, "/web/shop"));
    ck_assert(!item_is_apart_from_cgroup(&shop, "/web"));
    ck_assert(item_is_apart_from_cgroup(&shop, "/web/shop/jobs"));
    shop.with_children = true;
    ck_assert(!item_is_apart_from_cgroup(&shop, "/web/shop/jobs"));
}

UNIT_TESTS(an_opened_cgroup_is_apart_from_its_neighbours_only,
           enter_leads_from_cgroups_to_callers_and_escape_leads_back, a_wait_narrows_only_waiting,
           the_cursor_follows_its_item_even_after_an_absence,
           scrolling_keeps_the_cursor_in_view_and_the_screen_full, steps_adjoin_and_pass_over_gaps,
           typed_text_is_no_command)
