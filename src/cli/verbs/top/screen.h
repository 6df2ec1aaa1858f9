/* `top` on a terminal: the drawing and the keys. All zeros is a screen that is not open. */
#pragma once

#include "cli/verbs/top/view.h"

typedef struct TopScreen {
    struct screen *curses;
    bool frozen; /* the view is to keep its window */
    bool quit;
} TopScreen;

/* Takes over the terminal. False where there is none that can be drawn on. */
bool top_screen_open(TopScreen *screen);

/* Gives the terminal back. */
void top_screen_close(TopScreen *screen);

/* Acts on the keys that have been pressed, without waiting, and draws the view. */
int top_screen_update(TopScreen *screen, TopView *view);
