#include "export/formats/outlet.h"

#define DRAIN_BYTES (64 * KIB)

int outlet_open(Outlet *outlet, int fd, bool gzip)
{
    TRY(sink_init(&outlet->sink, fd, gzip ? XML_GZIP : XML_PLAIN));
    outlet->open = true;
    return 0;
}

static int pass_on(Outlet *outlet, size_t least_bytes)
{
    TRY(buffer_status(&outlet->text));
    if (!outlet->open || outlet->text.size < least_bytes)
        return 0;
    TRY(sink_write(&outlet->sink, outlet->text.data, outlet->text.size));
    buffer_truncate(&outlet->text, 0);
    return 0;
}

int outlet_drain(Outlet *outlet)
{
    return pass_on(outlet, DRAIN_BYTES);
}

int outlet_finish(Outlet *outlet)
{
    TRY(pass_on(outlet, 1));
    return sink_finish(&outlet->sink);
}

void outlet_deinit(Outlet *outlet)
{
    sink_deinit(&outlet->sink);
    buffer_deinit(&outlet->text);
}
