/* Resources: the Usage elements of a Source's Machine and Cgroups, and of a Process's UsageList. */
#pragma once

#include "export/xml/reading.h"
#include "export/xml/writing.h"

int usage_start_machine(Reader *reader, Tag *tag);
int usage_start_cgroup(Reader *reader, Tag *tag);
int usage_start_process(Reader *reader, Tag *tag);
int usage_start(Reader *reader, Tag *tag);

/* Puts the oldest first, as the document divides the usage of a process by cgroup. */
void usage_sort(Profile *profile);

/* These write nothing where there is no usage. */
void usage_write_source(Writer *writer, uint32_t source);
void usage_write_process(Writer *writer, Rows rows);
