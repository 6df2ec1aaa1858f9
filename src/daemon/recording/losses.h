/*
 * Places what a ring missed in the seconds of a window, and estimates its weight from the samples
 * that the ring took just before.
 */
#pragma once

#include "daemon/windows/window.h"

void losses_note_sample(Ring *ring, const Sample *sample);

/* The samples were lost between the ring's last one and `until_ns`. */
void losses_count_lost(Ring *ring, Window *window, uint64_t samples, uint64_t until_ns);

void losses_start_throttling(Ring *ring, Window *window, uint64_t time_ns);
void losses_end_throttling(Ring *ring, Window *window, uint64_t time_ns);
