#include "cli/verbs/top/browser.h"

#include "common/base/units.h"

int browser_init(Browser *browser, Tab tab, Grouping by)
{
    browser->is_stale = true;
    return VEC_PUSH(&browser->pages, (Page){.tab = tab, .by = by});
}

void browser_deinit(Browser *browser)
{
    VEC_FOREACH (page, &browser->pages)
        free((char *)page->item.name);
    VEC_DEINIT(&browser->pages);
}

/* Resources list the cgroups below one, whose samples its own row does not hold. */
static bool is_replaced(const Browser *browser, const Page *page)
{
    for (const Page *later = page + 1; later <= browser_page(browser); later++)
        if (page->item.by == BY_CGROUP && later->item.with_children)
            return true;
    return false;
}

bool browser_is_narrowed_by(const Browser *browser, const Page *page)
{
    Tab tab = browser_page(browser)->tab;
    if (!page->item.name || page->aspect != ASPECT_SAMPLES || is_replaced(browser, page))
        return false;
    if (tab == TAB_RESOURCES)
        return item_has_resources(&page->item);
    return page->item.by != BY_WAIT || tab == TAB_WAITING;
}

Aspect browser_aspect(const Browser *browser)
{
    const Page *page = browser_page(browser);
    return page->tab == TAB_RESOURCES ? ASPECT_SAMPLES : page->aspect;
}

bool browser_is_cumulative(const Browser *browser)
{
    return browser->cumulative || browser_aspect(browser) != ASPECT_SAMPLES;
}

static Grouping grouping_of_resources(const Browser *browser)
{
    VEC_FOREACH (page, &browser->pages)
        if (page->item.by == BY_PROGRAM || page->item.by == BY_PROCESS)
            return BY_PROCESS;
    return browser_page(browser)->by == BY_PROCESS ? BY_PROCESS : BY_CGROUP;
}

Grouping browser_grouping(const Browser *browser)
{
    const Page *page = browser_page(browser);
    if (page->tab == TAB_RESOURCES)
        return grouping_of_resources(browser);
    if (page->aspect != ASPECT_SAMPLES)
        return page->aspect == ASPECT_LINES ? BY_LINE : BY_SYMBOL;
    return page->by == BY_WAIT && page->tab == TAB_CPU ? BY_SYMBOL : page->by;
}

/* The rows */

/* A filter or a selected row says nothing about rows of another kind. */
static void change_page(Browser *browser, Tab tab, Grouping by, Aspect aspect)
{
    Page *page = browser_page(browser);
    Grouping former_by = browser_grouping(browser);
    Aspect former_aspect = browser_aspect(browser);
    page->tab = tab;
    page->by = by;
    page->aspect = aspect;
    if (browser_grouping(browser) != former_by || browser_aspect(browser) != former_aspect)
        *page = (Page){page->item, aspect, tab, .by = by};
    browser->is_stale = true;
}

void browser_choose_tab(Browser *browser, Tab tab)
{
    const Page *page = browser_page(browser);
    change_page(browser, tab, page->by, page->aspect);
}

void browser_choose_grouping(Browser *browser, Grouping by)
{
    const Page *page = browser_page(browser);
    Tab tab = by == BY_WAIT ? TAB_WAITING : page->tab;
    if (tab == TAB_RESOURCES && by != BY_CGROUP && by != BY_PROCESS)
        tab = TAB_CPU;
    bool of_function = page->item.name && page->item.by == BY_SYMBOL;
    change_page(browser, tab, by, of_function && by == BY_LINE ? ASPECT_LINES : ASPECT_SAMPLES);
}

static int push_page(Browser *browser, const RowItem *item, Grouping by, Aspect aspect)
{
    TRY(VEC_RESERVE(&browser->pages, 1));
    Page *from = browser_page(browser);
    Page page = {*item, aspect, from->tab == TAB_RESOURCES ? TAB_CPU : from->tab, .by = by};
    page.item.name = TRY_ALLOC(strdup(item->name));
    browser->pages.items[browser->pages.count++] = page;
    browser->is_stale = true;
    return 0;
}

int browser_open(Browser *browser, const RowItem *item)
{
    if (item->by == BY_SYMBOL) {
        bool of_line = browser_grouping(browser) == BY_LINE;
        Aspect aspect = browser_aspect(browser);
        if (aspect != ASPECT_CALLEES)
            aspect = of_line && aspect != ASPECT_LINES ? ASPECT_LINES : ASPECT_CALLERS;
        return push_page(browser, item, BY_SYMBOL, aspect);
    }
    bool has_programs = item->by == BY_HOST || item->by == BY_CGROUP || item->by == BY_USER ||
                        item->by == BY_PARENT;
    return push_page(browser, item, has_programs ? BY_PROGRAM : BY_SYMBOL, ASPECT_SAMPLES);
}

int browser_open_function(Browser *browser, const RowItem *function, Aspect aspect)
{
    const Page *page = browser_page(browser);
    if (page->aspect == ASPECT_SAMPLES || page->item.id != function->id)
        return push_page(browser, function, BY_SYMBOL, aspect);
    change_page(browser, page->tab, BY_SYMBOL, aspect);
    return 0;
}

void browser_go_back(Browser *browser)
{
    Page *page = browser_page(browser);
    if (*page->filter) {
        *page->filter = '\0';
    } else if (browser->pages.count > 1) {
        free((char *)page->item.name);
        browser->pages.count--;
        browser->is_stale = true;
    }
}

/* The cursor */

void page_move_cursor(Page *page, const RowList *rows, ptrdiff_t distance)
{
    if (rows->count == 0)
        return;
    ptrdiff_t wanted = (ptrdiff_t)page->cursor + distance;
    page->cursor = MIN((size_t)MAX(wanted, 0), rows->count - 1);
    page->selected_id = rows->items[page->cursor].id;
}

void page_follow_cursor(Page *page, const RowList *rows)
{
    page->cursor = page->selected_id && rows->count > 0 ? MIN(page->cursor, rows->count - 1) : 0;

    /* Two static functions of one name have one id, so the present row goes first. */
    for (size_t i = 0; i < rows->count && rows->items[page->cursor].id != page->selected_id; i++)
        if (rows->items[i].id == page->selected_id)
            page->cursor = i;
}

void page_scroll(Page *page, size_t rows, size_t height)
{
    size_t least = page->cursor + 1 - MIN(page->cursor + 1, MAX(height, 1));
    size_t most = MIN(page->cursor, rows - MIN(rows, height));
    page->first_shown = MIN(MAX(page->first_shown, least), most);
}

/* Time */

static uint64_t second_before(uint64_t ns)
{
    return ns / NS_PER_S * NS_PER_S;
}

static uint64_t second_after(uint64_t ns)
{
    return second_before(ns + NS_PER_S - 1);
}

static uint64_t length_of(const Browser *browser)
{
    return browser->span.end_ns - browser->span.start_ns;
}

void browser_go_to(Browser *browser, uint64_t start_ns)
{
    browser->span = (Span){start_ns, start_ns + length_of(browser)};
    browser->is_live = browser->frozen = false;
    browser->is_stale = true;
}

void browser_go_live(Browser *browser)
{
    browser->is_live = browser->is_stale = true;
    browser->frozen = false;
}

/* A start of 0 would be no bound to a selection. */
static void end_at(Browser *browser, uint64_t end_ns)
{
    browser_go_to(browser, MAX(end_ns, length_of(browser) + NS_PER_S) - length_of(browser));
}

bool browser_step_back(Browser *browser, const SpanList *recorded)
{
    uint64_t end_ns = browser->is_live ? UINT64_MAX : browser->span.start_ns;
    for (size_t i = recorded->count; i-- > 0;) {
        Span data = recorded->items[i];
        if (data.start_ns >= end_ns)
            continue;
        bool is_next = data.end_ns + length_of(browser) > end_ns;
        end_at(browser, is_next ? end_ns : second_after(data.end_ns));
        return true;
    }
    return false;
}

static bool go_to_data_from(Browser *browser, const SpanList *recorded, uint64_t start_ns)
{
    VEC_FOREACH (data, recorded) {
        if (data->end_ns <= start_ns)
            continue;
        bool is_next = data->start_ns < start_ns + length_of(browser);
        browser_go_to(browser, is_next ? start_ns : second_before(data->start_ns));
        return true;
    }
    return false;
}

bool browser_step_forward(Browser *browser, const SpanList *recorded)
{
    return !browser->is_live && go_to_data_from(browser, recorded, browser->span.end_ns);
}

bool browser_skip_gap(Browser *browser, const SpanList *recorded)
{
    return go_to_data_from(browser, recorded, browser->span.start_ns);
}

void browser_resize_span(Browser *browser, const SpanList *recorded, bool longer)
{
    static const uint64_t lengths_ns[] = {
        NS_PER_S,      2 * NS_PER_S,      5 * NS_PER_S,       10 * NS_PER_S, 30 * NS_PER_S,
        NS_PER_MINUTE, 5 * NS_PER_MINUTE, 15 * NS_PER_MINUTE, NS_PER_HOUR,   6 * NS_PER_HOUR,
        NS_PER_DAY,    7 * NS_PER_DAY,    30 * NS_PER_DAY,
    };
    uint64_t former_ns = length_of(browser);
    uint64_t length_ns = former_ns;
    for (size_t i = 0; i < ARRAY_LEN(lengths_ns); i++)
        if (longer ? lengths_ns[i] > former_ns && length_ns == former_ns
                   : lengths_ns[i] < former_ns)
            length_ns = lengths_ns[i];
    browser->span.end_ns = browser->span.start_ns + length_ns;
    browser->is_stale = true;
    if (!longer || recorded->count == 0)
        return;

    uint64_t first_ns = second_before(recorded->items[0].start_ns);
    uint64_t last_ns = second_after(recorded->items[recorded->count - 1].end_ns);
    if (browser->span.end_ns > last_ns && browser->span.start_ns > first_ns)
        end_at(browser, MAX(last_ns, first_ns + length_ns));
}
