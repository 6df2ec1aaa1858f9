/* What a stack's Count and a Wait have in common: how many samples, their weight, and when. */
#pragma once

#include "export/xml/reading.h"
#include "export/xml/writing.h"

/* Reads `samples` and `weight`. */
Count count_read(Tag *tag);

/* Adds the tag's samples to the entry of `key`, unless the tag has failed. Returns 0 or an error.
 */
int entry_read(Reader *reader, Tag *tag, const EntryKey *key);

/* These go on with a run whose last attribute is open, and leave their own last one open. */
void count_write(XmlTextWriter *out, Count count);
void entry_write(Writer *writer, const ProfileEntry *entry);
