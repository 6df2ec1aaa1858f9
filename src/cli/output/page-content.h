/* Gathers all that the page of one selection shows. */
#pragma once

#include "export/formats/html.h"
#include "query/analysis/resources.h"
#include "query/selection/read.h"

/* Set the merge's `page_max_bytes` and `redact`, which hold for the notes too. */
typedef struct PageContent {
    BoundedMerge merge;
    PageNotes notes;
    ResourceTable resources; /* on their way into the notes */
} PageContent;

void page_content_deinit(PageContent *content);

/* Leaves the merge unfinished, for html_write(). Returns as selection_read() does. */
int page_content_load(PageContent *content, const Selection *selection, ReadObserver *observer,
                      Coverage *coverage, Error *error);
