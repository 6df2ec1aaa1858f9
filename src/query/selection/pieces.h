/* Cuts a long profile, such as an export of hours, into pieces that can each become a step. */
#pragma once

#include "export/formats/bounded-merge.h"

/*
 * Adds a selected profile to the merge in pieces of about ten minutes, and may TAKE() it. The
 * history's steps stay whole where they can. Returns 0 or -ENOMEM.
 */
int pieces_add(BoundedMerge *merge, Profile *profile);
