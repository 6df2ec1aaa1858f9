/* The terminal, through curses. */
#pragma once

#include "cli/verbs/top/view.h"

typedef struct screen Screen; /* curses' SCREEN */

enum { NO_KEY = -1 };

/* Takes over the terminal. NULL where there is none that can be drawn on. */
Screen *screen_open(void);

/* Gives the terminal back. */
void screen_close(Screen *screen);
DEFINE_CLEANUP(Screen, screen_close)

/* Gives it back until the next drawing, so that what is printed meanwhile outlasts the screen. */
void screen_step_aside(void);

/* A key that has been pressed, or NO_KEY. It does not wait. */
int screen_take_key(void);

/* An empty view of the screen's size. */
View screen_new_view(void);

void screen_draw(const View *view);

/* Replaces the last line alone, with clean text. */
void screen_draw_footer(const char *text);
