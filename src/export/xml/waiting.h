/*
 * In the model waiting is an event. In the XML it has no Event, Cpu or Count, which a program for
 * format 1.0 would take for CPU time: each Source says whether it was sampled, and each Thread has
 * its own Waits.
 */
#pragma once

#include "export/xml/reading.h"
#include "export/xml/writing.h"

int waiting_read_source(Reader *reader, Tag *tag);
int waiting_start_loss(Reader *reader, Tag *tag);

/* Adds the event, if a source sampled it. */
int waiting_finish_header(Reader *reader);

int waiting_start_wait(Reader *reader, Tag *tag);

/* The attributes of a Source, and its WaitLoss elements. */
void waiting_write_source(Writer *writer, uint32_t source);
void waiting_write_losses(Writer *writer, uint32_t source);

/* Writes a thread's WaitList, unless it would be empty. */
void waiting_write_list(Writer *writer, Rows rows);
