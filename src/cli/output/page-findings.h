/* What `explain` finds, as marks for a page. */
#pragma once

#include "export/formats/page-notes.h"
#include "query/selection/selection.h"

/*
 * Reads the selection again, so that of a pipe gets none. A page is of use without them, so a
 * failure to find them is only a warning. Returns 0 or -ENOMEM.
 */
int page_note_findings(const Selection *selection, bool redact, PageNotes *notes);
