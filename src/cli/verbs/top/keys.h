/* What the keys do to a browser, and the list of them. */
#pragma once

#include "cli/verbs/top/browser.h"
#include "common/base/error.h"

typedef enum Mode { MODE_ROWS, MODE_FILTER, MODE_TIME, MODE_HELP } Mode;

/* All zeros is at the rows. */
typedef struct Keyboard {
    Mode mode;
    char time[FILTER_MAX_BYTES]; /* as far as it has been typed */
    size_t help_line;            /* the first that is shown */
    Error message;               /* about the last key */
    bool quit;
} Keyboard;

/* What a key may need to know. */
typedef struct KeyContext {
    const RowList *rows; /* those that pass the filter */
    size_t height;       /* of a screenful of them */
    const SpanList *recorded;
    bool can_go_live;
    uint64_t now_ns;
} KeyContext;

/* Whether a key moves in time. It then needs `recorded`, and no rows. */
bool key_moves_in_time(const Keyboard *keyboard, int key);

/* Takes a byte, or a KEY_ constant of curses. Returns 0 or -ENOMEM. */
int key_take(Keyboard *keyboard, Browser *browser, const KeyContext *context, int key);

#define KEYS_HELP                                                                                  \
    "  Up Down, k j     choose a row; also PgUp, PgDn, Home and End\n"                             \
    "  Enter, Right     open it: a cgroup's programs, their functions, callers\n"                  \
    "  Esc, Left        drop the filter, or go back; also Backspace\n"                             \
    "  r d a            the chosen function's callers, callees or lines\n"                         \
    "  /                filter the rows as you type\n"                                             \
    "  1 2 3, Tab       CPU, waiting or resources\n"                                               \
    "  s l m            by symbol, line or module\n"                                               \
    "  g o p t u        by cgroup, program, process, thread or user\n"                             \
    "  w                by the kind of wait and what it is on\n"                                   \
    "  c                sort by the own or the cumulative share\n"                                 \
    "  M                sort resources by memory, or as before\n"                                  \
    "  e                the next event\n"                                                          \
    "  [ ]              step back or forward in time; also < and >\n"                              \
    "  + -              a longer or shorter span of the past\n"                                    \
    "  T                go to a time, such as 03:12 or -15min\n"                                   \
    "  L                return to live\n"                                                          \
    "  space            freeze a live view, or go on\n"                                            \
    "  ?                list the keys\n"                                                           \
    "  q                quit\n"
