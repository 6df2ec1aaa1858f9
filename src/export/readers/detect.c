#include "export/readers/detect.h"

#include "export/readers/folded.h"
#include "export/readers/opreport.h"
#include "export/xml/reader.h"

/* The first that recognizes a file reads it. */
static const ForeignFormat *const formats[] = {
    &opreport_format,
    &folded_format,
    NULL,
};

static int read_foreign(const ForeignFormat *format, InputStream *input, Profile *profile,
                        Error *error)
{
    Builder builder = {.profile = profile, .error = error};
    input->max_bytes = format->max_bytes;
    TRY(builder_begin(&builder));
    int r = format->read(input, &builder);
    if (r < 0 && error)
        return ERROR(error, r, "read as %s, %s", format->name, error_text(error, r));
    return r;
}

int read_any_format(int fd, Profile *profile, Error *error)
{
    CLEANUP(input_stream_deinit) InputStream input = {0};
    TRY(input_stream_init(&input, fd, error));
    input_stream_unpack_whole(&input);
    TRY(input_stream_peek(&input, error));
    for (const ForeignFormat *const *format = formats; *format; format++)
        if ((*format)->recognize(buffer_text(&input.head), input.head.size))
            return read_foreign(*format, &input, profile, error);
    return xml_read_stream(&input, profile, error);
}
