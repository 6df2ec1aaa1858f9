/* The attributes of a Process that say whose it is, who started it, and with which arguments. */
#pragma once

#include "export/xml/reading.h"
#include "export/xml/writing.h"

void lineage_read(Reader *reader, Tag *tag, Process *process);
void lineage_write(Writer *writer, const Process *process);
