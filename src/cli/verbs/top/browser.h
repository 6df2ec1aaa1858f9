/*
 * Where the user is: in which rows, at which time, and on which of them. It reads nothing and draws
 * nothing.
 *
 * To open a row puts a page on a stack, and to go back takes it off. What the top page shows is
 * narrowed to the items of all the pages.
 */
#pragma once

#include "cli/verbs/top/item.h"
#include "common/base/text.h"

enum { FILTER_MAX_BYTES = 128 };

typedef enum Tab { TAB_CPU, TAB_WAITING, TAB_RESOURCES, TAB_COUNT } Tab;

/* What a page shows of its item. All but the first are for a function. */
typedef enum Aspect { ASPECT_SAMPLES, ASPECT_CALLERS, ASPECT_CALLEES, ASPECT_LINES } Aspect;

typedef struct Row {
    uint64_t id;
    RowItem item;
    size_t position; /* in its table */
} Row;

typedef VEC(Row) RowList;

typedef struct Page {
    RowItem item; /* that was opened, with a name of its own; the first page has none */
    Aspect aspect;
    Tab tab;
    Grouping by;
    char filter[FILTER_MAX_BYTES];
    size_t cursor, first_shown; /* among the rows that pass the filter */
    uint64_t selected_id;       /* or 0, if the cursor stays on whichever row is first */
} Page;

typedef struct Browser {
    VEC(Page) pages;
    bool cumulative;
    bool by_memory; /* the order of resources */
    size_t event;   /* modulo the number of events */
    bool is_live;
    bool frozen;   /* a live view is to keep its window */
    bool is_late;  /* a live view still awaits one window when the next is due */
    Span span;     /* of the past, in whole seconds. A live browser keeps only its length */
    bool is_stale; /* it has changed, so that its rows must be read again */
} Browser;

/* Gives a browser its first page. Returns 0 or -ENOMEM. */
int browser_init(Browser *browser, Tab tab, Grouping by);
void browser_deinit(Browser *browser);

static inline Page *browser_page(const Browser *browser)
{
    return &browser->pages.items[browser->pages.count - 1];
}

/* Whether a page's item narrows what the browser shows. A wait has no CPU time, for one. */
bool browser_is_narrowed_by(const Browser *browser, const Page *page);

/* ASPECT_SAMPLES, unless it shows a function's neighbours or lines. */
Aspect browser_aspect(const Browser *browser);

/* Whether the rows are sorted and counted with their callees, as callers, callees and lines are. */
bool browser_is_cumulative(const Browser *browser);

/* What a row is. */
Grouping browser_grouping(const Browser *browser);

/* The rows */

void browser_choose_tab(Browser *browser, Tab tab);
void browser_choose_grouping(Browser *browser, Grouping by);

/* Goes one level down: from a cgroup to programs, functions and callers. Returns 0 or -ENOMEM. */
int browser_open(Browser *browser, const RowItem *item);

/* Shows an aspect of a function, on a new page unless it has the top one. Returns 0 or -ENOMEM. */
int browser_open_function(Browser *browser, const RowItem *function, Aspect aspect);

/* Drops the filter or else the top page. */
void browser_go_back(Browser *browser);

/* The cursor */

void page_move_cursor(Page *page, const RowList *rows, ptrdiff_t distance);

/* Finds the selected item among new rows. While it is absent, the cursor keeps its position. */
void page_follow_cursor(Page *page, const RowList *rows);

/* Scrolls as little as will bring the cursor into `height` lines, and fill them. */
void page_scroll(Page *page, size_t rows, size_t height);

/* Time. `recorded` is all the time that has data. */

/* These move by the span's length, and over gaps. False if no data lies that way. */
bool browser_step_back(Browser *browser, const SpanList *recorded);
bool browser_step_forward(Browser *browser, const SpanList *recorded);

/* Moves a span that has no data on to the next that has. False if there is none. */
bool browser_skip_gap(Browser *browser, const SpanList *recorded);

void browser_go_to(Browser *browser, uint64_t start_ns);
void browser_go_live(Browser *browser);

/* Takes the next round length. The span keeps its start, unless it would outgrow the data. */
void browser_resize_span(Browser *browser, const SpanList *recorded, bool longer);
