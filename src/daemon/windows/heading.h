/* What every spool of a recording starts with: the host, the labels and the events. */
#pragma once

#include "daemon/rings/event-set.h"

typedef struct Heading {
    BytesPolicy bytes;
    char machine_id[64], boot_id[64];
    Buffer records; /* of the labels and events */
} Heading;

/* It opens files. A failure leaves it fit for a deinit. */
int heading_init(Heading *heading, const RecordingOptions *options, const EventInfo *events,
                 size_t event_count);
void heading_deinit(Heading *heading);

/* Appends a spool's first definitions. */
void heading_write(const Heading *heading, uint64_t sequence, uint64_t start_ns, Buffer *out);
