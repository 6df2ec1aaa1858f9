#include "export/xml/reader.h"

#include "export/xml/builder.h"
#include "export/xml/sax.h"

static int read_with_libxml(int fd, Builder *builder, Error *error)
{
    CLEANUP(input_deinit) Input input = {0};
    TRY(input_init(&input, fd, error));
    TagHandler handler = builder_handler(builder);
    int result = TRY(sax_parse(&input, &handler, builder->thoroughness == READ_AND_AUDIT, error));
    return result == PARSE_STOP ? 0 : builder_finish(builder, error);
}

int xml_read(int fd, Profile *profile, Error *error)
{
    CLEANUP(builder_deinit) Builder builder;
    builder_init(&builder, profile, READ_PROFILE);
    return read_with_libxml(fd, &builder, error);
}

int xml_read_heading(int fd, Profile *profile, Error *error)
{
    CLEANUP(builder_deinit) Builder builder;
    builder_init(&builder, profile, READ_HEADING);
    return read_with_libxml(fd, &builder, error);
}

int xml_validate(int fd, Profile *profile, bool *out_newer, Error *error)
{
    CLEANUP(builder_deinit) Builder builder;
    builder_init(&builder, profile, READ_AND_AUDIT);
    TRY(read_with_libxml(fd, &builder, error));
    *out_newer = builder.minor_version > XML_FORMAT_MINOR;
    return 0;
}
