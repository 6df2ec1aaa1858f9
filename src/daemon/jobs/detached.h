/* Threads that nobody waits for. */
#pragma once

/* Runs `function(argument)` on a new thread, with a small stack and all signals blocked. */
int detached_start(void *(*function)(void *), void *argument);
