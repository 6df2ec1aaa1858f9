/*
 * Folded stacks: `main;scan 30`, outermost frame first. The text does not say what it counts, nor
 * whether a first frame is a program, so that stays a frame.
 */
#pragma once

#include "export/readers/format.h"

extern const ForeignFormat folded_format;
