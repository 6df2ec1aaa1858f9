/* Knows a profile's format by its content, and has the reader of that format read it. */
#pragma once

#include "export/readers/format.h"

/*
 * Reads a snapshot or another program's profile, plain or gzip, from a file or a pipe. It returns
 * as xml_read() does, which also judges whatever no other format claims. `labels` are those that
 * the question selects by, or NULL; see builder_wants_label().
 */
int read_any_format(int fd, const TextList *labels, Profile *profile, Error *error);
