/* Saves the XML that a daemon has sent. */
#pragma once

#include "cli/output/file.h"

/* Copies `xml_fd` to `file`, out of gzip with `unpack`, and commits it. */
int delivery_save(int xml_fd, bool unpack, OutputFile *file, Error *error);
