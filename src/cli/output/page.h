/* What the verbs that write a page share. */
#pragma once

#include "export/formats/html.h"

/* Writes to `fd`, which is the file `path`. Says on standard error what was thinned. */
int page_write(const HtmlPage *page, int fd, const char *path, Error *error);
