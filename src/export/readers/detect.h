/* Knows a profile's format by its content, and has the reader of that format read it. */
#pragma once

#include "export/readers/format.h"

/*
 * Reads a snapshot or another program's profile, plain or gzip, from a file or a pipe. It returns
 * as xml_read() does, which also judges whatever no other format claims.
 */
int read_any_format(int fd, Wanted wanted, Profile *profile, Error *error);
