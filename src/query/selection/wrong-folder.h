/* Explains an empty selection whose folder is of another kind than it was given as. */
#pragma once

#include "common/base/error.h"
#include "query/selection/selection.h"

/* Returns -ENODATA and says what to type instead, or 0 if it sees no such mistake. */
int wrong_folder_explain(const Selection *selection, Error *error);
