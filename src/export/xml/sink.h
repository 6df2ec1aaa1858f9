/* Bytes on their way to a blocking descriptor, through gzip or not. All zeros may be freed. */
#pragma once

#include <zlib.h>

#include "export/xml/writer.h"

typedef struct Sink {
    int fd;
    bool compressing;
    z_stream stream;
} Sink;

/* These return 0 or a negative errno. A sink must not be moved. */
int sink_init(Sink *sink, int fd, XmlEncoding encoding);
int sink_write(Sink *sink, const void *data, size_t size);
int sink_finish(Sink *sink);

void sink_deinit(Sink *sink);
