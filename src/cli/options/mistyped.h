/* Offers what was probably meant by a word of the command line. */
#pragma once

#include "common/base/nearest.h"

/* These append "; did you mean NAME?", or nothing if no name is near. */

void mistyped_offer(const Nearest *nearest, Buffer *out);

/* Among the long options that `help` names. */
void mistyped_offer_option(const char *word, const char *help, Buffer *out);
